// Evaluates the expression at every point. Each work-item takes up to SPAN packs of one row.

KERNEL void map(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  const uint item = (uint)IN_ORDER(GROUP_INDEX) * GROUP_SIZE + LOCAL_INDEX;
  if (item >= (uint)args->items) return;
  const int row = item / (uint)args->spans_per_row;
  const int first = item % (uint)args->spans_per_row * (SPAN * LANES);
#if NATIVE_VECTORS
  const fetched start = fetch(args, row, 0, first, lanes_left(args->columns - first));
#endif
  for (int index = 0; index < SPAN; ++index) {
    const int column = first + index * LANES;
    if (index > 0 && column >= args->columns) break;
    const fetched in = fetch(args, row, 0, column, lanes_left(args->columns - column));
#if NATIVE_VECTORS
    finish(args, in_row_of(start, in));
#else
    finish(args, in);
#endif
  }
}
