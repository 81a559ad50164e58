// i8 and u8 as the reals that kernels compute with. A level is a real rounded to the nearest value of its
// type: halves go to the even one, and NaN to 0. A word holds four, the first in its low byte.

FUNCTION bool is_byte(int type) {
  return type == TYPE_I8 || type == TYPE_U8;
}

FUNCTION int byte_in_word(uint word, int index, int type) {
  return type == TYPE_I8 ? (int)(word << (24 - 8 * index)) >> 24 : (int)(word >> 8 * index & 0xffu);
}

// Beside this a float has no room for a fraction, and its last bits are those of the whole number.
#define LEVEL_ROUNDER 0x1.8p23f

// Macros, as they serve scalars and lanes.
#define CLAMPED(value, low, high) \
  ((value) > (high) ? (high) : (value) >= (low) ? (value) : (value) < (low) ? (low) : 0.0f)
#define NEAREST_LEVEL(value, type)                                                                        \
  (((type) == TYPE_I8 ? CLAMPED(value, -128.0f, 127.0f) : CLAMPED(value, 0.0f, 255.0f)) + LEVEL_ROUNDER - \
   LEVEL_ROUNDER)

#if NATIVE_VECTORS
// In this form each bound is one instruction.
FUNCTION pack within_levels(pack values, int type) {
  const pack low = type == TYPE_I8 ? -128.0f : 0.0f;
  const pack high = low + 255.0f;
  if (type == TYPE_I8) values = values == values ? values : 0.0f;
  values = values > low ? values : low;
  return values < high ? values : high;
}
#endif

FUNCTION uint byte_of_level(float value, int type) {
  return (uint)(int)NEAREST_LEVEL(value, type) & 0xffu;
}

FUNCTION float level_in_word(uint word, int index, int type) {
#if PTX_ARCHITECTURE
  // The unit that converts bytes is slow, so the byte becomes the last digits of 2^23.
  const uint biased = type == TYPE_I8 ? word ^ 0x80808080u : word;
  return as_float(with_low_byte(0x4b000000u, biased, index)) - (type == TYPE_I8 ? 0x1p23f + 128.0f : 0x1p23f);
#else
  return (float)byte_in_word(word, index, type);
#endif
}

FUNCTION uint word_of_levels(const float values[4], int type) {
#if PTX_ARCHITECTURE >= 75
  return type == TYPE_I8 ? signed_bytes(values) : unsigned_bytes(values);
#else
  uint word = 0;
  UNROLL for (int index = 0; index < 4; ++index) word |= byte_of_level(values[index], type) << 8 * index;
  return word;
#endif
}

FUNCTION pack to_quantised(pack values, int type) {
#if PTX_ARCHITECTURE >= 75 && LANES >= 4
  UNROLL for (int first = 0; first < LANES; first += 4) {
    const uint word = word_of_levels(&AT(values, first), type);
    UNROLL for (int index = 0; index < 4; ++index) AT(values, first + index) =
        level_in_word(word, index, type);
  }
#elif NATIVE_VECTORS
  values = within_levels(values, type) + LEVEL_ROUNDER - LEVEL_ROUNDER;
#elif DOUBLES
  EACH_LANE LANE(values) = NEAREST_LEVEL(rint(LANE(values)), type);
#else
  EACH_LANE LANE(values) = NEAREST_LEVEL(LANE(values), type);
#endif
  return values;
}
