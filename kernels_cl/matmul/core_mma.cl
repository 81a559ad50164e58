// NVIDIA's mma.sync, from Turing on: each warp sums a PART_ROWS x PART_COLUMNS block.

#define ROW_BLOCKS (PART_ROWS / 16)
#define COLUMN_BLOCKS (PART_COLUMNS / 8)
#define OWN_ROWS (ROW_BLOCKS * 2)
#define OWN_PACKS (PART_COLUMNS / BAND)
#define WARPS_ACROSS (TILE_COLUMNS / PART_COLUMNS)
// How far the copies run ahead. A short depth fits in the ring whole.
#define AHEAD (FITS_IN_RING ? ITERATIONS : STAGES - 1)

FUNCTION int warp_row() {
  return LOCAL_INDEX / 32 / WARPS_ACROSS * PART_ROWS;
}
FUNCTION int warp_column() {
  return LOCAL_INDEX / 32 % WARPS_ACROSS * PART_COLUMNS;
}
FUNCTION int own_row(int index) {
  return warp_row() + index * 8 + LOCAL_INDEX % 32 / 4;
}
FUNCTION int own_column(int index) {
  return warp_column() + index * BAND + LOCAL_INDEX % 4 * LANES;
}

FUNCTION void multiply_stage(uint stage, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
    uint left[ROW_BLOCKS][4];
    uint right[COLUMN_BLOCKS / 2][4];
    UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
      load_matrices(left[block],
                    stage + chunk_offset(warp_row() + block * 16 + lane % 16, chunk + lane / 16));
    }
    UNROLL for (int pair = 0; pair < COLUMN_BLOCKS / 2; ++pair) {
      const int line = warp_column() + pair * 16 + lane / 16 * 8 + lane % 8;
      load_matrices(right[pair], stage + LEFT_BYTES + chunk_offset(line, chunk + lane / 8 % 2));
    }
    UNROLL for (int row = 0; row < ROW_BLOCKS; ++row) {
      UNROLL for (int column = 0; column < COLUMN_BLOCKS; ++column) {
        const uint* columns = &right[column / 2][column % 2 * 2];
        multiply_fragments(&FRAGMENT_SUM(sums, row, column, 0), &FRAGMENT_SUM(sums, row, column, 2),
                           left[row], columns[0], columns[1]);
      }
    }
  }
}

FUNCTION void multiply(const arguments* args, tile own, const feeder* source,
                       sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  uint read = 0;
  uint written = AHEAD % STAGES * STAGE_BYTES;
  UNROLL_ITERATIONS for (uint iteration = 0; iteration < ITERATIONS; ++iteration) {
    AWAIT_COPIES(AHEAD - 1);
    BARRIER();
    feed(args, own, source, iteration + AHEAD, written);
    multiply_stage(source->ring + read, sums);
    read = stage_after(read);
    written = stage_after(written);
  }
}
