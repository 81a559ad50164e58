// Telling the host what a run has found wrong. Each check has a word of its own in the run's report, which
// only a fault touches. Lanes from `count` on hold no element.

FUNCTION void report(GLOBAL uchar* check, long value) {
  *(GLOBAL long*)check = value;
}

// Whether it lies inside. An axis is never empty, so an index outside it is not 0.
FUNCTION bool check_index(GLOBAL uchar* check, long index, int size) {
  const bool is_inside = index >= -size && index < size;
  if (!is_inside) report(check, index);
  return is_inside;
}

FUNCTION void check_indices(GLOBAL uchar* check, integer_pack indices, int size, int count) {
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count) check_index(check, AT(indices, lane), size);
  }
}

FUNCTION void check_divisions(GLOBAL uchar* check, integer_pack are_by_zero, int count) {
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count && AT(are_by_zero, lane) != 0) report(check, 1);
  }
}

// The least that f16 rounds to infinity.
#define HALF_LIMIT 65520.0f

FUNCTION bool overflows_half(float value) {
  return fabs(value) >= HALF_LIMIT && fabs(value) < INFINITY;
}

FUNCTION void check_half(GLOBAL uchar* check, float value) {
  if (overflows_half(value)) report(check, 1);
}

// Of values that others have rounded, where an overflow can no longer be told from a true infinity.
FUNCTION void check_infinities(GLOBAL uchar* check, pack values) {
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (fabs(AT(values, lane)) == INFINITY) report(check, 1);
  }
}

FUNCTION void check_halves(GLOBAL uchar* check, pack values, int count) {
#if NATIVE_VECTORS
  if (!any(fabs(values) >= HALF_LIMIT)) return;
  UNROLL_LANES for (int lane = 0; lane < count; ++lane) check_half(check, AT(values, lane));
#elif OVERFLOW_VARIANT == 1
  // A branch for each pack would cost more than this does. Times 0 an infinity is NaN, which fmax passes
  // over.
  EACH_LANE LANE(values) = lane < count ? fabs(fma(LANE(values), 0.0f, LANE(values))) : 0.0f;
  UNROLL for (int half_width = LANES / 2; half_width > 0; half_width /= 2) {
    UNROLL for (int lane = 0; lane < half_width; ++lane) LANE(values) =
        fmax(LANE(values), AT(values, lane + half_width));
  }
  if (AT(values, 0) >= HALF_LIMIT) report(check, 1);
#elif OVERFLOW_VARIANT == 2
  uint largest = 0;
  EACH_LANE largest = max(largest, lane < count ? as_uint(LANE(values)) * 2u + 0x01000000u : 0u);
  if (largest >= as_uint(HALF_LIMIT) * 2u + 0x01000000u) report(check, 1);
#elif OVERFLOW_VARIANT == 3
  uint sum = 0;
  UNROLL for (int lane = 0; lane < LANES; lane += 2) sum =
      multiply_add_pairs(pair_of_halves(AT(values, lane), AT(values, lane + 1)), 0, sum);
  if (sum == 0) return;
  bool overflows = false;
  EACH_LANE overflows |= lane < count && overflows_half(AT(values, lane));
  if (overflows) report(check, 1);
#endif
}
