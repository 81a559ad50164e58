// A chain rounds its producer's values as a store would, and so gives the bits of its two steps apart.

FUNCTION real as_stored(real value) {
  if (PRODUCED_TYPE == TYPE_F16) return round_to_half(value);
  return PRODUCED_TYPE == TYPE_BF16 ? round_to_bfloat(value) : value;
}
