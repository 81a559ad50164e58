// Depthwise convolution, as an operation for slide.cl. Small sums of bytes are exact in f32.

#define START 0.0f
#define PADDING PAD_VALUE

FUNCTION pack weights_at(const arguments* args, int z, int y, int x, int feature, int count) {
  const int tap = z * WEIGHTS_PITCH_Z + y * WEIGHTS_PITCH_Y + x * WEIGHTS_PITCH_X;
  return load(args->weights, weights_strip(args, tap, feature, count));
}

FUNCTION real take(real sum, real value, real weight) {
  return sum + value * weight;
}

FUNCTION pack conclude(const arguments* args, pack sum, int z, int y, int x) {
  return sum;
}
