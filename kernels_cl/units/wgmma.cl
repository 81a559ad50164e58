// Hopper's wgmma: each warpgroup sums PART_ROWS rows of the tile's whole width, straight from local memory.
// The host spells out the instruction's form and operands: WGMMA_FORM and WGMMA_SUMS.

#define ROW_BLOCKS (PART_ROWS / 64)
#define OWN_ROWS (ROW_BLOCKS * 2)
#define OWN_PACKS (SUMMED_COLUMNS / BAND)

FUNCTION int group_row() {
  return LOCAL_INDEX / 128 % (TILE_ROWS / PART_ROWS) * PART_ROWS;
}
FUNCTION int own_row(int index) {
  return group_row() + index / 2 * 64 + LOCAL_INDEX % 128 / 32 * 16 + index % 2 * 8 + LOCAL_INDEX % 32 / 4;
}
FUNCTION int own_column(int index) {
  return index * BAND + LOCAL_INDEX % 4 * LANES;
}

// Keeps the compiler from moving its own use of the sums across the asynchronous instructions.
FUNCTION void pin(sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
    asm volatile("" : WGMMA_SUMS(sums, block)::"memory");
  }
}

FUNCTION void start_stage(uint stage, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const ulong left = describe(stage + group_row() * LINE_BYTES, LINE_BYTES);
  const ulong right = describe(stage + LEFT_BYTES, LINE_BYTES);
  begin_products();
  UNROLL for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
    UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
      // A description counts addresses in chunks.
      asm volatile(SM90A "wgmma.mma_async.sync.aligned." WGMMA_FORM ";"
                   : WGMMA_SUMS(sums, block)
                   : "l"(left + block * 64 * CHUNKS + chunk), "l"(right + chunk));
    }
  }
  commit_products();
}
