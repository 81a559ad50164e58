// A tile's lines are neighbouring rows of the product.

FUNCTION int row_of_line(const arguments* args, tile own, int line) {
  return own.row + line;
}
