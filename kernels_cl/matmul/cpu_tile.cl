// A CPU device's work-item keeps TILE_ROWS x OWN_PACKS vectors of sums in registers, streams the weights past
// them and broadcasts the inputs; there are no barriers and no copies.

FUNCTION bool has_column(const arguments* args, int column) {
  return COLUMNS_FILL_TILES || column < COLUMNS;
}

// Where the weights of one of the tile's packs lie. Packs past the end repeat the first one. The loops call
// this themselves: given a strip, they would be compiled for every type and pattern before they are inlined.
FUNCTION strip pack_strip(const arguments* args, int batch, int first_column, int index) {
  const int column = first_column + (has_column(args, first_column + index * LANES) ? index * LANES : 0);
  return right_strip(args, right_batch(args, batch) / (INTEGER_SUMS ? 4 : 1),
                     batch * COLUMNS_PER_BATCH + column,
                     RIGHT_HAS_TAIL ? LANES : lanes_left(COLUMNS - column));
}

// LLVM would put off the sums until it has made the loads of several steps, and so run out of registers.
FUNCTION sum_pack in_order(sum_pack sum) {
#if !REFUSES_ASSEMBLY && (LANES == 16 && defined(__AVX512F__) || LANES == 8 && defined(__AVX__))
  __asm__ volatile("" : "+v"(sum));
#endif
  return sum;
}

FUNCTION void clear_tile(sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = zero_sums();
  }
}
