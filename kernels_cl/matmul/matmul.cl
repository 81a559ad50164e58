// Convolution and matrix product on a GPU: loader x core x epilogue.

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
  await_earlier_launches();
  if (SPLIT == 1) request_operands(args, own);
  multiply(args, own, scratch, sums);
#endif
}

KERNEL void matmul(PARAMETERS) {
  DECLARE_ARGUMENTS;
  sum_pack sums[OWN_ROWS][OWN_PACKS];
#if ONLY_JOINS
  const tile own = find_tile(args, IN_ORDER(GROUP_INDEX) * SPLIT);
  await_earlier_launches();
  add_parts(args, own, sums);
#else
  LARGE_LOCAL_STORAGE(scratch);
  const tile own = find_tile(args, IN_ORDER(GROUP_INDEX));
  sum_tile(args, own, scratch, sums);
#if MAY_SPLIT
  if (SPLIT > 1) {
    store_part(args, own, sums);
#if JOINS_IN_LAUNCH
    if (!arrives_last((GLOBAL int*)args->zeros + own.index, SPLIT, (LOCAL int*)scratch)) return;
    add_parts(args, own, sums);
#else
    return;
#endif
  }
#endif
#endif
  finish_tile(args, own, sums);
}
