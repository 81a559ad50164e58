// A window's input is a ring of the last WINDOW_Y lines of an image. They hold their padding, so no read
// needs a test. For each of OWN_PACKS packs of features, a line has LINE_LENGTH positions.

typedef LOCAL const pack* window_input;

FUNCTION uint start_of_line(int y) {
  return (uint)(y + PAD_Y) % WINDOW_Y * OWN_PACKS * LINE_LENGTH;
}

FUNCTION pack input_at(const arguments* args, window_input ring, int z, int y, int x) {
  return (ring + start_of_line(y) + PAD_X)[x];
}
