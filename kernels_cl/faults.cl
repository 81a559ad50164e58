// Telling the host what a run has found wrong. Each check has a word of its own in the run's report, which
// only a fault touches. Lanes from `count` on hold no element.

FUNCTION void report(GLOBAL uchar* check, long value) {
  *(GLOBAL long*)check = value;
}

// Whether it lies inside. An axis is never empty, so an index outside it is not 0.
FUNCTION bool check_index(GLOBAL uchar* check, long index, int lowest, int size) {
  const bool is_inside = index >= lowest && index < size;
  if (!is_inside) report(check, index);
  return is_inside;
}

FUNCTION void check_indices(GLOBAL uchar* check, integer_pack indices, int lowest, int size, int count) {
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count) check_index(check, AT(indices, lane), lowest, size);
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
#else
  // A branch for each pack would cost more than this does. Times 0 an infinity is NaN, which fmax passes
  // over.
  EACH_LANE LANE(values) = lane < count ? fabs(fma(LANE(values), (real)0.0f, LANE(values))) : 0.0f;
  UNROLL for (int width = LANES / 2; width > 0; width /= 2) {
    UNROLL for (int lane = 0; lane < width; ++lane) {
      LANE(values) = fmax(LANE(values), AT(values, lane + width));
    }
  }
  if (AT(values, 0) >= HALF_LIMIT) report(check, 1);
#endif
}
