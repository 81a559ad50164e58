// Some releases of PoCL crash on assembly in a function that has wider vectors than the processor, as an
// epilogue's integers are. There the sums of a tile have a function of their own.

#if KEEPS_ASSEMBLY_APART
WORK_ITEM void sum_tile_apart(const arguments* args, int batch, const position rows[TILE_ROWS],
                              int first_column, later_weights later, sum_pack result[TILE_ROWS][OWN_PACKS]) {
  sum_pack sums[TILE_ROWS][OWN_PACKS];
  sum_tile(args, batch, rows, first_column, later, sums);
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) result[row][index] = sums[row][index];
  }
}
#define sum_tile sum_tile_apart
#endif
