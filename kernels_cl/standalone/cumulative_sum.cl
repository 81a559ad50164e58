// Running sums. Each work-item takes one part of a line. If there are several, a first launch stores their
// totals, and the second starts each part from the totals before it.

// Unsigned sums wrap.
#if INTEGER_ELEMENTS
typedef ulong total;
#else
typedef float total;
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

  total start = 0;
  if (!args->totals_parts) {
    for (int earlier = line; earlier < item; earlier += args->lines) start += totals[earlier];
  }
  total sum = 0;
  for (int position = first; position < end; ++position) {
    const total before = sum;
    sum += (total)read_element(args->data, data_type, data + position * args->data_stride);
    if (args->totals_parts) continue;
    const element value = (element)(start + (args->exclusive ? before : sum));
    check_result_one(value);
    write_element(args->result, result_type, result + position * args->result_stride, value);
  }
  if (args->totals_parts) totals[item] = sum;
}
