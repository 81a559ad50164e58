// A pair's products by mma.sync. Each warp takes 16 rows.

#define OWN_ROWS 2
#define OWN_PACKS (TILE_COLUMNS / BAND)

FUNCTION int own_row(int index) {
  return LOCAL_INDEX / 32 * 16 + index * 8 + LOCAL_INDEX % 32 / 4;
}
FUNCTION int own_column(int index) {
  return index * BAND + LOCAL_INDEX % 4 * LANES;
}

FUNCTION void await_stage() {
  AWAIT_COPIES(0);
  BARRIER();
}

FUNCTION void multiply_panels(uint left, uint right, int columns, int depth, pack* upper, pack* lower) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int chunk = 0; chunk * 8 < depth; chunk += 2) {
    uint rows[4];
    load_matrices(rows,
                  left + chunk_in_panels(TILE_ROWS, LOCAL_INDEX / 32 * 16 + lane % 16, chunk + lane / 16));
    UNROLL for (int column = 0; column < columns; column += 16) {
      uint lines[4];
      load_matrices(
          lines, right + chunk_in_panels(columns, column + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
      UNROLL for (int block = 0; block < 2; ++block) {
        const int place = column % BAND / 4 + block * 2;
        multiply_fragments(&AT(upper[column / BAND], place), &AT(lower[column / BAND], place), rows,
                           lines[block * 2], lines[block * 2 + 1]);
      }
    }
  }
}

FUNCTION void multiply_input(uint input, uint weights, pack slice[OWN_ROWS][SLICE_PACKS]) {
  multiply_panels(input, weights, SLICE, INPUT_DEPTH, slice[0], slice[1]);
}

FUNCTION void multiply_slice(uint slice, uint weights, pack sums[OWN_ROWS][OWN_PACKS]) {
  multiply_panels(slice, weights, TILE_COLUMNS, SLICE, sums[0], sums[1]);
}

#define await_slice(slice, sums_follow)
#define await_sums(sums)
