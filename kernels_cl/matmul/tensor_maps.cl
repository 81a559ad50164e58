// Fills the ring by Hopper's copy engine. Each operand has a feeder: first the left one, which a file of its
// own describes, then the right one and any twin. Those are plain matrices, whose columns are RIGHT_PITCH
// bytes apart.

#define RIGHT_BYTES (TILE_COLUMNS * LINE_BYTES)

#if LANES == 2
// The columns lie in their own order, and may end anywhere.
FUNCTION void draft_right_map(const arguments* args, GLOBAL const uchar* weights, uint draft) {
  start_map(draft, weights, 2, LINE_BYTES);
  SET_MAP_AXIS(draft, 0, DEPTH * ELEMENT_BYTES, LINE_BYTES, 1);
  SET_MAP_AXIS(draft, 1, COLUMNS, TILE_COLUMNS, 1);
  SET_MAP_STRIDE(draft, 1, RIGHT_PITCH);
}

FUNCTION void copy_right(GLOBAL const uchar* map, int column, int byte, uint destination, uint barrier) {
  copy_box_of_rank_2(destination, map, byte, column, barrier);
}
#else
// Its middle axes put a band's columns in the order of `column_in_line`.
FUNCTION void draft_right_map(const arguments* args, GLOBAL const uchar* weights, uint draft) {
  start_map(draft, weights, 5, LINE_BYTES);
  SET_MAP_AXIS(draft, 0, DEPTH * ELEMENT_BYTES, LINE_BYTES, 1);
  SET_MAP_AXIS(draft, 1, 2, 2, 1);
  SET_MAP_AXIS(draft, 2, 4, 4, 1);
  SET_MAP_AXIS(draft, 3, LANES / 2, LANES / 2, 1);
  SET_MAP_AXIS(draft, 4, COLUMNS / BAND, TILE_COLUMNS / BAND, 1);
  SET_MAP_STRIDE(draft, 1, RIGHT_PITCH);
  SET_MAP_STRIDE(draft, 2, (long)RIGHT_PITCH * LANES);
  SET_MAP_STRIDE(draft, 3, (long)RIGHT_PITCH * 2);
  SET_MAP_STRIDE(draft, 4, (long)RIGHT_PITCH * BAND);
}

FUNCTION void copy_right(GLOBAL const uchar* map, int column, int byte, uint destination, uint barrier) {
  copy_box_of_rank_5(destination, map, byte, 0, 0, 0, column / BAND, barrier);
}
#endif

// For a whole warp.
FUNCTION void draft_map(const arguments* args, int feeder, uint draft) {
  const uint4 zeros = {0, 0, 0, 0};
  if (LOCAL_INDEX % 32 == 0) {
    UNROLL for (int offset = 0; offset < MAP_BYTES; offset += 16) store_shared(draft + offset, zeros);
    if (feeder == 0) {
      draft_left_map(args, draft);
    } else {
      draft_right_map(args, feeder == 1 ? args->right : TWIN, draft);
    }
  }
  synchronise_warp();
}

// Past the end of the depth, which the last of uneven parts reaches, both operands arrive as zeros.
FUNCTION void copy_lines(const arguments* args, GLOBAL const uchar* map, int feeder, tile own, uint iteration,
                         uint stage, uint barrier) {
  arrive_and_announce(barrier, feeder == 0 ? COPIED_LINES * LINE_BYTES : RIGHT_BYTES);
  if (feeder == 0) {
    copy_left(map, own, iteration, stage, barrier);
  } else {
    const int depth = TAPS > 1 && LAST_CHUNKS != 0
                          ? iteration / PANELS * FEATURES + iteration % PANELS * TILE_DEPTH
                          : iteration * TILE_DEPTH;
    copy_right(map, own.column, depth * ELEMENT_BYTES, stage + LEFT_BYTES + (feeder - 1) * RIGHT_BYTES,
               barrier);
  }
}
