// The copy engine's view of a left matrix whose rows are LEFT_PITCH bytes apart.

#define COPIED_LINES TILE_ROWS

FUNCTION int row_of_line(const arguments* args, tile own, int line) {
  return own.row + line;
}

FUNCTION void draft_left_map(const arguments* args, uint draft) {
  start_map(draft, args->left, 2, LINE_BYTES);
  SET_MAP_AXIS(draft, 0, DEPTH * ELEMENT_BYTES, LINE_BYTES, 1);
  SET_MAP_AXIS(draft, 1, args->rows, TILE_ROWS, 1);
  SET_MAP_STRIDE(draft, 1, LEFT_PITCH);
}

FUNCTION void copy_left(GLOBAL const uchar* map, tile own, uint iteration, uint stage, uint barrier) {
  copy_box_of_rank_2(stage, map, iteration * LINE_BYTES, own.row, barrier);
}
