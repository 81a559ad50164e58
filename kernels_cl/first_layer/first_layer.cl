// A convolution of an image or a video with up to four features, whose pixels are too short to load as
// vectors. A work-group converts its patch once, from any format and type, to the layout that its core reads.

// The operands of all rows are fetched before any store, so those that the rows share are read only once.
FUNCTION void finish_patch(const arguments* args, patch_place place, int first_column,
                           sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const int column = first_column + own_column(index);
    if (!COLUMNS_FILL_TILES && column >= COLUMNS) break;
    fetched operands[OWN_ROWS];
    bool exists[OWN_ROWS];
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      const int y = place.y + (uint)own_row(row) / TILE_X;
      const int x = place.x + (uint)own_row(row) % TILE_X;
      exists[row] = (OUTPUT_Y % TILE_Y == 0 || y < OUTPUT_Y) && (OUTPUT_X % TILE_X == 0 || x < OUTPUT_X);
      const int position = ((place.image * OUTPUT_Z + place.z) * OUTPUT_Y + y) * OUTPUT_X + x;
      operands[row] = fetch(args, exists[row] ? position : 0, 0, column, lanes_left(COLUMNS - column));
    }
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      if (exists[row]) finish(args, operands[row], sums[row][index]);
    }
  }
}

// A work-group keeps its weights for `tiles_per_group` patches, and reads each while it multiplies the one
// before.
KERNEL void first_layer(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  LARGE_LOCAL_STORAGE(scratch);
  LOCAL uint4* patch = scratch + WEIGHTS_CHUNKS;
  const uint group = IN_ORDER(GROUP_INDEX);
  const int first_column = group % COLUMN_TILES * TILE_COLUMNS;
  const uint first_tile = group / COLUMN_TILES * args->tiles_per_group;
  const uint end = min(first_tile + args->tiles_per_group, (uint)args->tiles);
  uint pixels[OWN_PIXELS][4];
  fetch_patch(args, find_patch(args, first_tile), pixels);
  stage_weights(args, first_column, scratch);

  NO_UNROLL for (uint tile = first_tile; tile < end; ++tile) {
    const patch_place place = find_patch(args, tile);
    UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
      const int index = pass * GROUP_SIZE + LOCAL_INDEX;
      if (index < PATCH_PIXELS) stage_pixel(args, pixels[pass], patch, index);
    }
    if (tile + 1 < end) fetch_patch(args, find_patch(args, tile + 1), pixels);
    BARRIER();
    sum_pack sums[OWN_ROWS][OWN_PACKS];
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = zero_sums();
    }
    multiply_patch(patch, scratch, sums);
    BARRIER();
    finish_patch(args, place, first_column, sums);
  }
}
