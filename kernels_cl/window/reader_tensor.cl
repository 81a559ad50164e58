// A window's input is a stored tensor.

typedef struct {
  int image, feature;
} window_input;

FUNCTION pack input_at(const arguments* args, window_input source, int z, int y, int x) {
  if ((uint)z >= INPUT_Z || (uint)y >= INPUT_Y || (uint)x >= INPUT_X) return splat(PADDING);
  const int row = source.image * INPUT_PITCH_B + z * INPUT_PITCH_Z + y * INPUT_PITCH_Y;
  return load(args->input, input_strip(args, row + x * INPUT_PITCH_X, source.feature,
                                       lanes_left(FEATURES - source.feature)));
}
