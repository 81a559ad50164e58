// Computes one line of a two-dimensional convolution's result for chained_window_cpu.cl.

FUNCTION void produce_line(const arguments* args, int image, int y, int first_column, LOCAL pack* line) {
  NO_UNROLL for (int start = 0; start < OUTPUT_X; start += TILE_ROWS) {
    // The last tile may overlap the one before it.
    const int x = min(start, OUTPUT_X - TILE_ROWS);
    position rows[TILE_ROWS];
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) rows[row] = locate_output(args, image, 0, y, x + row);
    pack sums[TILE_ROWS][OWN_PACKS];
    sum_tile(args, 0, rows, first_column, (later_weights){0}, sums);

    const int first_row = (image * OUTPUT_Y + y) * OUTPUT_X + x;
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      const int column = first_column + index * LANES;
      if (!has_column(args, column)) break;
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        const int count = lanes_left(COLUMNS - column);
        const pack values = finish(args, fetch(args, first_row + row, 0, column, count), sums[row][index]);
        check_produced(values, count);
        line[index * LINE_LENGTH + x + row] = as_stored(values);
      }
    }
  }
}
