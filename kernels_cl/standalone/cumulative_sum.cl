// Running sums. Each work-item takes one part of a line. If there are several, a first launch stores their
// totals, and the second starts each part from the totals before it.

// Unsigned sums wrap.
#if INTEGER_ELEMENTS
typedef ulong total;
#else
typedef number total;
#endif

#if ADDS_EXPONENTIALS
#define NOTHING (-INFINITY)
FUNCTION total joined(total x, total y) {
  const total distance = x == y ? 0 : fabs(x - y);  // Infinities may be equal too.
  return (x > y ? x : y) + log1p(exp(-distance));
}
#else
#define NOTHING (MULTIPLIES ? 1 : 0)
FUNCTION total joined(total x, total y) {
  return MULTIPLIES ? x * y : x + y;
}
#endif

KERNEL void cumulative_sum(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int item = ITEM_INDEX;
  if (item >= args->items) return;
  const int line = item % args->lines;
  const int first = item / args->lines * args->part_length;
  const int end = min(first + args->part_length, args->length);
  const int data = data_at(args, line);
  const int result = result_at(args, line);
  GLOBAL total* totals = (GLOBAL total*)args->workspace;

  total start = NOTHING;
  if (!args->totals_parts) {
    for (int earlier = line; earlier < item; earlier += args->lines) start = joined(start, totals[earlier]);
  }
  total sum = NOTHING;
  for (int position = first; position < end; ++position) {
    const total before = sum;
    sum = joined(sum, (total)read_element(args->data, data_type, data + position * args->data_stride));
    if (args->totals_parts) continue;
    const element value = (element)joined(start, args->exclusive ? before : sum);
    check_result_one(value);
    write_element(args->result, result_type, result + position * args->result_stride, value);
  }
  if (args->totals_parts) totals[item] = sum;
}
