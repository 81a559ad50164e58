// A work-group's sums over its tile, on any core of a GPU. It waits for the earlier launches.

FUNCTION void sum_tile(const arguments* args, tile own, LOCAL uint4* scratch,
                       sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  clear(sums);
#if HAS_RING
  const feeder source = make_feeder(args, own, scratch);
  send_weights_ahead(args);
  await_earlier_launches();
  UNROLL for (int iteration = 0; iteration < AHEAD; ++iteration)
      feed(args, own, &source, iteration, iteration * STAGE_BYTES);
  if (own.part == 0) start_sums(args, own, sums);
  if (SPLIT == 1) request_operands(args, own);
  multiply(args, own, &source, sums);
#else
  send_weights_ahead(args);
  await_earlier_results();
  if (SPLIT == 1) request_operands(args, own);
  multiply(args, own, scratch, sums);
  // Any sooner, the next launch's work-groups would crowd onto the first processors that have room.
  admit_next_launch();
#endif
}
