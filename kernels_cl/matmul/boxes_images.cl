// The copy engine's view of a convolution's input. A tile's rows are a box of BOX_Z x BOX_Y x BOX_X output
// positions in each of BOX_IMAGES images, and any further ones are idle. For each tap the box moves over the
// input, unless it is copied once as a larger patch. What a copy covers of the padding arrives as zeros.

#define BOXES(axis) ((OUTPUT_##axis + BOX_##axis - 1) / BOX_##axis)
#define BOX_POSITIONS (BOX_Z * BOX_Y * BOX_X)
#define COPIED_LINES (BOX_IMAGES * COPIED_Z * COPIED_Y * COPIED_X)

typedef struct {
  int image, z, y, x;
} position;

FUNCTION position position_among(uint index, uint depth, uint height, uint width) {
  const position result = {(int)(index / (depth * height * width)), (int)(index / (height * width) % depth),
                           (int)(index / width % height), (int)(index % width)};
  return result;
}

FUNCTION position output_of_line(tile own, uint line) {
  const position box = position_among((uint)own.row / TILE_ROWS, BOXES(Z), BOXES(Y), BOXES(X));
  const position within = position_among(line, BOX_Z, BOX_Y, BOX_X);
  const position result = {box.image * BOX_IMAGES + within.image, box.z * BOX_Z + within.z,
                           box.y * BOX_Y + within.y, box.x * BOX_X + within.x};
  return result;
}

#define LIES_INSIDE(axis, coordinate) (OUTPUT_##axis % BOX_##axis == 0 || (coordinate) < OUTPUT_##axis)

// A line that is idle, or lies outside its image, gets a row past the end.
FUNCTION int row_of_line(const arguments* args, tile own, int line) {
  const position place = output_of_line(own, line);
  const bool exists = (BOX_IMAGES * BOX_POSITIONS == TILE_ROWS || line < BOX_IMAGES * BOX_POSITIONS) &&
                      LIES_INSIDE(Z, place.z) && LIES_INSIDE(Y, place.y) && LIES_INSIDE(X, place.x);
  return exists ? ((place.image * OUTPUT_Z + place.z) * OUTPUT_Y + place.y) * OUTPUT_X + place.x : args->rows;
}

#define SET_IMAGE_AXIS(draft, number, axis)                                \
  SET_MAP_AXIS(draft, number, INPUT_##axis, COPIED_##axis, STRIDE_##axis); \
  SET_MAP_STRIDE(draft, number, (long)INPUT_PITCH_##axis* ELEMENT_BYTES)

FUNCTION void draft_left_map(const arguments* args, uint draft) {
  start_map(draft, args->left, 4 + IS_VOLUME, LINE_BYTES);
  SET_MAP_AXIS(draft, 0, FEATURES * ELEMENT_BYTES, LINE_BYTES, 1);
  SET_IMAGE_AXIS(draft, 1, X);
  SET_IMAGE_AXIS(draft, 2, Y);
#if IS_VOLUME
  SET_IMAGE_AXIS(draft, 3, Z);
#endif
  SET_MAP_AXIS(draft, 3 + IS_VOLUME, args->rows / (OUTPUT_Z * OUTPUT_Y * OUTPUT_X), BOX_IMAGES, 1);
  SET_MAP_STRIDE(draft, 3 + IS_VOLUME, (long)INPUT_PITCH_B * ELEMENT_BYTES);
}

// How far from a window's corner it lies.
FUNCTION position reach_of_tap(uint tap) {
  const position index = position_among(tap, WINDOW_Z, WINDOW_Y, WINDOW_X);
  const position result = {0, index.z * DILATION_Z, index.y * DILATION_Y, index.x * DILATION_X};
  return result;
}

FUNCTION void copy_left(GLOBAL const uchar* map, tile own, uint iteration, uint stage, uint barrier) {
  const position first = output_of_line(own, 0);
  const position reach = reach_of_tap(iteration / PANELS);
  const bool exists = ITERATIONS * SPLIT == TAPS * PANELS || iteration < TAPS * PANELS;
  const int byte = (exists ? iteration % PANELS : PANELS) * LINE_BYTES;
  const int x = first.x * STRIDE_X - PAD_X + reach.x;
  const int y = first.y * STRIDE_Y - PAD_Y + reach.y;
#if IS_VOLUME
  copy_box_of_rank_5(stage, map, byte, x, y, first.z * STRIDE_Z - PAD_Z + reach.z, first.image, barrier);
#else
  copy_box_of_rank_4(stage, map, byte, x, y, first.image, barrier);
#endif
}
