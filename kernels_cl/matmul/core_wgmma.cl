// Hopper's wgmma: each warpgroup sums PART_ROWS rows of the tile's whole width, straight from local memory.
// The host spells out the instruction's form and operands: WGMMA_FORM and WGMMA_SUMS. SM90A starts
// the lines that only that target accepts.

#define ROW_BLOCKS (PART_ROWS / 64)
#define OWN_ROWS (ROW_BLOCKS * 2)
#define OWN_PACKS (TILE_COLUMNS / BAND)
// With a stage to spare, one iteration's products run on while the next begins.
#define OVERLAP (STAGES >= 4 ? 1 : 0)
// How far the copies run ahead. A short depth fits in the ring whole.
#define AHEAD (ITERATIONS <= STAGES ? ITERATIONS : STAGES - 1 - OVERLAP)

FUNCTION int group_row() {
  return LOCAL_INDEX / 128 * PART_ROWS;
}
FUNCTION int own_row(int index) {
  return group_row() + index / 2 * 64 + LOCAL_INDEX % 128 / 32 * 16 + index % 2 * 8 + LOCAL_INDEX % 32 / 4;
}
FUNCTION int own_column(int index) {
  return index * BAND + LOCAL_INDEX % 4 * LANES;
}

// Tells wgmma where a matrix starts, how far its blocks of eight lines are apart, and its swizzle.
FUNCTION ulong describe(uint address) {
  const ulong swizzle = LINE_BYTES == 128 ? 1 : 2;
  return (address & 0x3ffff) >> 4 | 1UL << 16 | (ulong)(8 * LINE_BYTES >> 4) << 32 | swizzle << 62;
}

// Keeps the compiler from moving its own use of the sums across the asynchronous instructions.
FUNCTION void pin(sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
    asm volatile("" : WGMMA_SUMS(sums, block)::"memory");
  }
}

FUNCTION void start_stage(uint stage, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const ulong left = describe(stage + group_row() * LINE_BYTES);
  const ulong right = describe(stage + LEFT_BYTES);
  asm volatile(SM90A "wgmma.fence.sync.aligned;" ::: "memory");
  UNROLL for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
    UNROLL for (int block = 0; block < ROW_BLOCKS; ++block) {
      // A description counts addresses in chunks.
      asm volatile(SM90A "wgmma.mma_async.sync.aligned." WGMMA_FORM ";"
                   : WGMMA_SUMS(sums, block)
                   : "l"(left + block * 64 * CHUNKS + chunk), "l"(right + chunk));
    }
  }
  asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define AWAIT_PRODUCTS(pending) \
  asm volatile(SM90A "wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

FUNCTION void multiply(const arguments* args, tile own, LOCAL uint4* scratch,
                       sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const feeder source = make_feeder(args, own, scratch);
  UNROLL for (int iteration = 0; iteration < AHEAD; ++iteration) feed(args, own, &source, iteration);
  pin(sums);
  NO_UNROLL for (uint iteration = 0; iteration < ITERATIONS; ++iteration) {
    AWAIT_COPIES(AHEAD - 1);
    // wgmma reads local memory by another path than the copies wrote it.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    BARRIER();
    start_stage(source.ring + iteration % STAGES * STAGE_BYTES, sums);
    feed(args, own, &source, iteration + AHEAD);
    AWAIT_PRODUCTS(OVERLAP);
  }
  AWAIT_PRODUCTS(0);
  pin(sums);
}
