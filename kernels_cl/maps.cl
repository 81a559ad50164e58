// Several independent expressions in one launch, each as in map.cl. A part has the work-groups from the end
// of the one before it up to its own.

#if NATIVE_VECTORS
#define START_ROW(part) \
  const part##fetched start = part##fetch(args, row, 0, first, min(args->part##columns - first, LANES))
#define IN_ROW(part, in) part##in_row_of(start, in)
#else
#define START_ROW(part)
#define IN_ROW(part, in) in
#endif

#define RUN_PART(part, has_whole_packs)                                                     \
  if (group < (uint)args->part##end) {                                                      \
    const uint item = (group - first_group) * GROUP_SIZE + LOCAL_INDEX;                     \
    if (item >= (uint)args->part##items) return;                                            \
    const int row = item / (uint)args->part##spans_per_row;                                 \
    const int first = item % (uint)args->part##spans_per_row * (SPAN * LANES);              \
    START_ROW(part);                                                                        \
    for (int index = 0; index < SPAN; ++index) {                                            \
      const int column = first + index * LANES;                                             \
      if (index > 0 && column >= args->part##columns) break;                                \
      const int count = has_whole_packs ? LANES : min(args->part##columns - column, LANES); \
      part##finish(args, IN_ROW(part, part##fetch(args, row, 0, column, count)));           \
    }                                                                                       \
    return;                                                                                 \
  }                                                                                         \
  first_group = args->part##end;

KERNEL void maps(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  const uint group = GROUP_INDEX;
  uint first_group = 0;
  EACH_PART(RUN_PART)
}
