// Convolution and matrix product on a GPU: loader x core x epilogue.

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
