// Where a tile's operands lie, for the kernels whose work-items read them through a loader.

// Rows and columns past the end repeat the last one. They are computed like any other, and never stored.
FUNCTION position locate_tile_row(const arguments* args, tile own, int row) {
  return locate_row(args, own.batch, min(row_of_line(args, own, row), args->rows - 1));
}

FUNCTION int locate_tile_column(const arguments* args, tile own, int column) {
  const int inside = min(own.column + column, COLUMNS - 1);
  return right_batch(args, own.batch) + right_column(args, own.batch * COLUMNS_PER_BATCH + inside);
}

FUNCTION position locate_depth(const arguments* args, tile own, uint depth) {
  position result = locate_tap(args, depth / FEATURES);
  result.offset += left_feature(args, own.batch * FEATURES_PER_BATCH + (TAPS > 1 ? depth % FEATURES : depth));
  return result;
}

FUNCTION bool has_depth(const arguments* args, int depth) {
  return !DEPTH_IS_RAGGED || depth < DEPTH;
}

FUNCTION GLOBAL const uchar* left_address(const arguments* args, position row, position tap) {
  return args->left + (long)(row.offset + tap.offset) * bytes_of(LEFT_TYPE);
}

FUNCTION GLOBAL const uchar* right_address(const arguments* args, int column, int depth) {
  return args->right + (long)(column + right_depth(args, depth)) * bytes_of(RIGHT_TYPE);
}
