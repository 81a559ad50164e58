// Convolution and matrix product on a CPU device, a tile to each work-item.

#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define BAND_TILES ((uint)args->band_tiles)

// The first tile of a column would wait for its weights, and the others leave the memory idle. So the tiles
// of a band each ask for a part of the next column's.
FUNCTION later_weights part_of_next_column(const arguments* args, int column, uint part, uint parts) {
  later_weights later = {0};
#if READS_AHEAD
  const uint next = (uint)(column + TILE_COLUMNS + COLUMN_BLOCK - 1) / COLUMN_BLOCK;
  // Fewer tiles keep the memory busy as it is.
  if (parts * CACHE_LINE_BYTES >= AHEAD_STEP_BYTES) later.pace = (AHEAD_STEP_BYTES + parts - 1) / parts;
  later.place = args->right + ((long)next * args->block_stride * bytes_of(RIGHT_TYPE) +
                               (long)part * later.pace * args->steps);
#endif
  return later;
}

WORK_ITEM void compute_tile(const arguments* given, int tile) {
  OWN_ARGUMENTS(given);
  // The tiles of a band of rows are visited column by column, so that the band and one column's weights stay
  // in the cache together.
  const uint tiles_per_batch = args->row_tiles * COLUMN_TILES;
  const int batch = IS_BATCHED ? tile / tiles_per_batch : 0;
  const uint in_batch = tile - batch * tiles_per_batch;
  const uint band = in_batch / (BAND_TILES * COLUMN_TILES) * BAND_TILES;
  const uint band_tiles = min(BAND_TILES, args->row_tiles - band);
  const uint in_band = in_batch - band * COLUMN_TILES;
  const int first_row = (band + in_band % band_tiles) * TILE_ROWS;
  const int first_column = in_band / band_tiles * TILE_COLUMNS;

  // Rows past the end repeat the last one, and are never stored.
  position rows[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    rows[row] = locate_row(args, batch, min(first_row + row, args->rows - 1));
  }
  sum_pack sums[TILE_ROWS][OWN_PACKS];
  sum_tile(
      args, batch, rows, first_column,
      part_of_next_column(args, batch * COLUMNS_PER_BATCH + first_column, in_band % band_tiles, band_tiles),
      sums);

  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const int column = first_column + index * LANES;
    if (!has_column(args, column)) break;
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      if (first_row + row >= args->rows) break;
      finish(args,
             fetch(args, batch * ROWS_PER_BATCH + first_row + row, 0, batch * COLUMNS_PER_BATCH + column,
                   lanes_left(COLUMNS - column)),
             sums[row][index]);
    }
  }
}

KERNEL void matmul_cpu(PARAMETERS) {
  DECLARE_ARGUMENTS;
  compute_tile(args, GROUP_INDEX);
}
