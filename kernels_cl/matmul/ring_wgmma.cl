// wgmma takes both operands straight from local memory.

// `left` describes each of the warpgroup's blocks of 64 rows. It takes the first `chunks` of each line.
FUNCTION void start_products(const ulong left[ROW_BLOCKS], uint right_lines, int chunks,
                             sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const ulong right = describe(right_lines, LINE_BYTES);
  begin_products();
  UNROLL for (int chunk = 0; chunk < chunks; chunk += 2) {
    UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
      // A description counts addresses in chunks.
      asm volatile(SM90A "wgmma.mma_async.sync.aligned." WGMMA_FORM ";"
                   : WGMMA_SUMS(sums, block)
                   : "l"(left[block] + chunk), "l"(right + chunk));
    }
  }
  commit_products();
}

FUNCTION void start_stage(uint stage, int chunks, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const ulong first = describe(stage + group_row() * LINE_BYTES, LINE_BYTES);
  ulong left[ROW_BLOCKS];
  UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) left[block] = first + block * 64 * CHUNKS;
  start_products(left, stage + LEFT_BYTES, chunks, sums);
}
