// A CPU device's work-item keeps TILE_ROWS x OWN_PACKS vectors of sums in registers, streams the weights past
// them and broadcasts the inputs; there are no barriers and no copies.

FUNCTION bool has_column(const arguments* args, int column) {
  return COLUMNS_FILL_TILES || column < COLUMNS;
}

// Packs past the end repeat the first one.
FUNCTION void sum_tile(const arguments* args, int batch, const position rows[TILE_ROWS], int first_column,
                       sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  strip columns[OWN_PACKS];
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const int column = first_column + (has_column(args, first_column + index * LANES) ? index * LANES : 0);
    columns[index] = right_strip(args, right_batch(args, batch) / (INTEGER_SUMS ? 4 : 1),
                                 batch * COLUMNS_PER_BATCH + column,
                                 RIGHT_HAS_TAIL ? LANES : lanes_left(COLUMNS - column));
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) sums[row][index] = zero_sums();
  }
  multiply(args, batch, rows, columns, sums);
}
