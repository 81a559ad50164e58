// The left matrix is a convolution's im2col matrix, which is never stored: a row is an output position, and
// the depth runs over the window's taps and then the features. An element's place is the sum of its row's and
// its tap's.

typedef struct {
  int offset;
  int z, y, x;
} position;

FUNCTION position at(const arguments* args, int image, int z, int y, int x) {
  const position result = {image * INPUT_PITCH_B + z * INPUT_PITCH_Z + y * INPUT_PITCH_Y + x * INPUT_PITCH_X,
                           z, y, x};
  return result;
}

FUNCTION position locate_output(const arguments* args, int image, int z, int y, int x) {
  return at(args, image, z * STRIDE_Z - PAD_Z, y * STRIDE_Y - PAD_Y, x * STRIDE_X - PAD_X);
}

FUNCTION position locate_row(const arguments* args, int batch, uint row) {
  const int x = row % OUTPUT_X;
  const int y = row / OUTPUT_X % OUTPUT_Y;
  const int z = row / (OUTPUT_X * OUTPUT_Y) % OUTPUT_Z;
  const int image = row / (OUTPUT_X * OUTPUT_Y * OUTPUT_Z);
  return locate_output(args, image, z, y, x);
}

FUNCTION position locate_tap(const arguments* args, uint tap) {
  const int x = tap % WINDOW_X;
  const int y = WINDOW_Z > 1 ? tap / WINDOW_X % WINDOW_Y : tap / WINDOW_X;
  const int z = WINDOW_Z > 1 ? tap / (WINDOW_X * WINDOW_Y) : 0;
  return at(args, 0, z * DILATION_Z, y * DILATION_Y, x * DILATION_X);
}

#define REACHES_PADDING(axis) (PAD_##axis > 0 || PAD_END_##axis > 0)

FUNCTION bool is_inside(const arguments* args, position row, position tap) {
  return (!REACHES_PADDING(Z) || (uint)(row.z + tap.z) < INPUT_Z) &
         (!REACHES_PADDING(Y) || (uint)(row.y + tap.y) < INPUT_Y) &
         (!REACHES_PADDING(X) || (uint)(row.x + tap.x) < INPUT_X);
}
