// Hopper's wgmma, on a ring that the same work-items fill.

// With a stage to spare, one iteration's products run on while the next begins.
#define OVERLAP (STAGES >= 4 ? 1 : 0)
// How far the copies run ahead. A short depth fits in the ring whole.
#define AHEAD (FITS_IN_RING ? ITERATIONS : STAGES - 1 - OVERLAP)

FUNCTION void multiply(const arguments* args, tile own, const feeder* source,
                       sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  pin(sums);
  uint read = 0;
  uint written = AHEAD % STAGES * STAGE_BYTES;
  UNROLL_ITERATIONS for (uint iteration = 0; iteration < ITERATIONS; ++iteration) {
    AWAIT_COPIES(AHEAD - 1);
    share_local_stores();
    BARRIER();
    start_stage(source->ring + read, CHUNKS, sums);
    feed(args, own, source, iteration + AHEAD, written);
    read = stage_after(read);
    written = stage_after(written);
    AWAIT_PRODUCTS(OVERLAP);
  }
  AWAIT_PRODUCTS(0);
  pin(sums);
}
