// Convolution and matrix product on a CPU device, a tile to each work-item.

#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define BAND_TILES ((uint)args->band_tiles)

WORK_ITEM void compute_tile(const arguments* RESTRICT args, int tile) {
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
  sum_tile(args, batch, rows, first_column, sums);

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
