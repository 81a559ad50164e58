// A patch is all the input that a box's windows cover, with each panel of its features by itself. It is
// copied once, and each tap's products read it from another start. PATCHES buffers take the tiles in turn.

#define PANEL_BYTES ((COPIED_LINES * LINE_BYTES + SWIZZLE_BYTES - 1) / SWIZZLE_BYTES * SWIZZLE_BYTES)
#define PATCH_BYTES (PANELS * PANEL_BYTES)

FUNCTION uint line_in_patch(position place) {
  return ((place.image * COPIED_Z + place.z) * COPIED_Y + place.y) * COPIED_X + place.x;
}

// Where the first tap of one of the tile's rows lies.
FUNCTION uint line_of_row(uint row) {
  return line_in_patch(position_among(row, BOX_Z, BOX_Y, BOX_X));
}

FUNCTION void copy_patch(GLOBAL const uchar* map, tile own, uint patch, uint barrier) {
  arrive_and_announce(barrier, PANELS * COPIED_LINES * LINE_BYTES);
  UNROLL for (int panel = 0; panel < PANELS; ++panel)
      copy_left(map, own, panel, patch + panel * PANEL_BYTES, barrier);
}

FUNCTION void start_tap(uint patch, uint iteration, uint stage, int chunks,
                        sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const uint shift = line_in_patch(reach_of_tap(iteration / PANELS));
  const uint start = patch + iteration % PANELS * PANEL_BYTES + shift * LINE_BYTES;
  ulong left[ROW_BLOCKS];
  UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) left[block] =
      describe_spaced(start + line_of_row(group_row() + block * 64) * LINE_BYTES, LINE_BYTES, line_of_row(8));
  start_products(left, stage, chunks, sums);
}
