// Lists the places of a vector's true elements. A work-group takes one part of it, and each work-item RUN
// neighbouring elements. If there are several parts, a first launch stores their counts.

FUNCTION bool is_true(const arguments* args, int place) {
  return args->data[place * args->data_stride] != 0;
}

FUNCTION void put(const arguments* args, int slot, int value) {
  write_integer(args->result, result_type, slot * args->result_stride, value);
}

typedef struct {
  int before;  // What the earlier work-items have.
  int all;
} counts;

// Hillis and Steele's scan.
FUNCTION counts counts_in_group(int own, LOCAL int* scratch) {
  int sum = own;
  for (int distance = 1; distance < GROUP_SIZE; distance *= 2) {
    scratch[LOCAL_INDEX] = sum;
    BARRIER();
    if (LOCAL_INDEX >= distance) sum += scratch[LOCAL_INDEX - distance];
    BARRIER();
  }
  counts found = {sum - own, sum};
#if GROUP_SIZE > 1
  scratch[LOCAL_INDEX] = sum;
  BARRIER();
  found.all = scratch[GROUP_SIZE - 1];
  BARRIER();
#endif
  return found;
}

KERNEL void non_zero(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL_STORAGE(scratch, (GROUP_SIZE + 3) / 4 * 16);
  GLOBAL int* part_counts = (GLOBAL int*)args->workspace;
  const int first = min(ITEM_INDEX * RUN, args->length);
  const int end = min(first + RUN, args->length);
  int own = 0;
  for (int place = first; place < end; ++place) own += is_true(args, place);
  const counts here = counts_in_group(own, (LOCAL int*)scratch);

  int in_earlier_parts = 0;
  int in_later_parts = 0;
  for (int part = LOCAL_INDEX; part < (args->counts_parts ? 0 : args->parts); part += GROUP_SIZE) {
    if (part < GROUP_INDEX) in_earlier_parts += part_counts[part];
    if (part > GROUP_INDEX) in_later_parts += part_counts[part];
  }
  const int earlier = counts_in_group(in_earlier_parts, (LOCAL int*)scratch).all;
  const int total = earlier + here.all + counts_in_group(in_later_parts, (LOCAL int*)scratch).all;
  if (args->counts_parts) {
    if (LOCAL_INDEX == 0) part_counts[GROUP_INDEX] = here.all;
    return;
  }

  int slot = earlier + here.before;
  for (int place = first; place < end; ++place) {
    if (is_true(args, place)) put(args, slot++, place);
  }
  for (int spare = max(first, total); spare < end; ++spare) put(args, spare, -1);
  if (ITEM_INDEX == 0) put(args, args->length, total);
}
