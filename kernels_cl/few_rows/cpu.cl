// A product of few rows on a CPU device. A work-item stages ROWS rows of the left operand, and streams the
// weights of a span of columns past them, OWN_PACKS packs of columns at a time.

#define TILE_COLUMNS (OWN_PACKS * LANES)

FUNCTION void finish_tile(const arguments* args, int first_row, int first_column,
                          pack sums[1 + HAS_TWIN][ROWS][OWN_PACKS]) {
  NO_UNROLL for (int row = 0; row < min(ROWS, ROW_COUNT - first_row); ++row) {
    NO_UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      const int column = first_column + index * LANES;
      if (column >= COLUMNS) break;
      const fetched in = fetch(args, first_row + row, 0, column, lanes_left(COLUMNS - column));
#if HAS_TWIN
      finish(args, in, sums[0][row][index], sums[1][row][index]);
#else
      finish(args, in, sums[0][row][index]);
#endif
    }
  }
}

KERNEL void few_rows_cpu(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL pack staged[ROWS * ROW_PACKS];
  // All rows meet a span's weights while those are in the cache.
  const uint row_tiles = (ROW_COUNT + ROWS - 1) / ROWS;
  const int first_row = GROUP_INDEX % row_tiles * ROWS;
  const int first_column = GROUP_INDEX / row_tiles * args->span;
  stage_rows(args, first_row, staged);
  NO_UNROLL for (int column = first_column; column < min(first_column + args->span, COLUMNS);
                 column += TILE_COLUMNS) {
    pack sums[1 + HAS_TWIN][ROWS][OWN_PACKS];
    NO_UNROLL for (int which = 0; which <= HAS_TWIN; ++which) {
      multiply(args, which == 0 ? args->right : TWIN, staged, column, sums[which]);
    }
    finish_tile(args, first_row, column, sums);
  }
}
