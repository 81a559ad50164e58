// Pooling, as an operation for slide.cl.

#define LEAST (INPUT_TYPE == TYPE_I8 ? -128.0f : INPUT_TYPE == TYPE_U8 ? 0.0f : -INFINITY)
#define START (AVERAGES ? 0.0f : LEAST)
#define PADDING START

FUNCTION pack weights_at(const arguments* args, int z, int y, int x, int feature, int count) {
  return splat(1.0f);
}

FUNCTION real take(real running, real value, real weight) {
  if (AVERAGES) return running + value;
  if (is_byte(INPUT_TYPE)) return fmax(running, value);
#if PTX_ARCHITECTURE >= 80
  return max_or_nan(running, value);
#else
  return value > running || value != value ? value : running;
#endif
}

// The taps of one axis that an average counts: those on the input, and perhaps those on its padding.
#define COUNTED(axis, output)                                                         \
  taps_between((output) * STRIDE_##axis - PAD_##axis, WINDOW_##axis, DILATION_##axis, \
               COUNTS_PADDING ? -PAD_##axis : 0, INPUT_##axis + (COUNTS_PADDING ? PAD_END_##axis : 0))

FUNCTION int taps_between(int start, int size, int dilation, int lower, int upper) {
  const int skipped = (max(lower - start, 0) + dilation - 1) / dilation;
  const int reached = min((max(upper - start, 0) + dilation - 1) / dilation, size);
  return max(reached - skipped, 0);
}

FUNCTION pack conclude(const arguments* args, pack running, int z, int y, int x) {
  if (!AVERAGES) return running;
  const float taps = (float)(COUNTED(Z, z) * COUNTED(Y, y) * COUNTED(X, x));
  EACH_LANE LANE(running) /= taps;
  return running;
}
