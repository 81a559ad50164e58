// Fills the ring by Hopper's copy engine, at one work-item's command. The right operand is a plain matrix,
// whose columns are RIGHT_PITCH bytes apart. A file of its own describes the left one.

// Its middle axes put a band's columns in the order of `column_in_line`.
FUNCTION void draft_right_map(const arguments* args, uint draft) {
  start_map(draft, args->right, 5);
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

// For a whole warp.
FUNCTION void draft_map(const arguments* args, bool is_left, uint draft) {
  const uint4 zeros = {0, 0, 0, 0};
  if (LOCAL_INDEX % 32 == 0) {
    UNROLL for (int offset = 0; offset < MAP_BYTES; offset += 16) store_shared(draft + offset, zeros);
    if (is_left) {
      draft_left_map(args, draft);
    } else {
      draft_right_map(args, draft);
    }
  }
  synchronise_warp();
}

FUNCTION void copy_lines(GLOBAL const uchar* map, bool is_left, tile own, int iteration, uint stage,
                         uint barrier) {
  arrive_and_announce(barrier, is_left ? LEFT_BYTES : STAGE_BYTES - LEFT_BYTES);
  if (is_left) {
    copy_left(map, own, iteration, stage, barrier);
  } else {
    copy_box_of_rank_5(stage + LEFT_BYTES, map, iteration * LINE_BYTES, own.column / BAND, barrier);
  }
}
