// As `lookup`, in weights that lie in records. It decodes only what it reads.

FUNCTION pack lookup_decoded(GLOBAL const uchar* records, encoding form, strip where, integer_pack offsets,
                             bool is_shared) {
  pack values = splat(NAN);
  if (is_shared) {
    if (AT(offsets, 0) >= OUTSIDE / 2) return values;
    where.base += (int)AT(offsets, 0);
    return load_decoded(records, form, where);
  }
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane >= where.count || AT(offsets, lane) >= OUTSIDE / 2) continue;
    AT(values, lane) = decode_one_at(records, form, place_of(where, lane) + (int)AT(offsets, lane));
  }
  return values;
}
