// The left matrix is a tensor as it lies: that of a gemm, or of a convolution whose window is one position.

typedef struct {
  int offset;
} position;

FUNCTION position locate_row(const arguments* args, int batch, int row) {
  const position result = {left_row(args, batch * ROWS_PER_BATCH + row)};
  return result;
}

FUNCTION position locate_tap(const arguments* args, uint tap) {
  const position result = {0};
  return result;
}

FUNCTION bool is_inside(const arguments* args, position row, position tap) {
  return true;
}
