// Updates at indices, which take effect in their order along the axis.

#if !ASSIGNS
// Negative if the index at `place` lies outside the axis.
FUNCTION int target_at(const arguments* args, int place) {
  const long index = read_integer(args->indices, indices_type, place);
  if (!is_inside(index)) return -1;
  return (int)(index < 0 ? index + args->size : index);
}
#endif

#if CLAIMS

// Only the last assignment to an element counts. Each update claims its element with its own number plus one.
KERNEL void scatter_claim(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int update = ITEM_INDEX;
  if (update >= args->items) return;
  const int target = target_at(args, indices_at(args, update));
  if (target < 0) return;
  ATOMIC_MAX((GLOBAL int*)args->zeros + claims_at(args, update) + target * args->claims_stride, update + 1);
}

#elif ASSIGNS

// Each element then takes the update that won it, and puts the zero back.
KERNEL void scatter_assign(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int index = ITEM_INDEX;
  if (index >= args->items) return;
  GLOBAL int* claim = (GLOBAL int*)args->zeros + index;
  const element value = *claim == 0 ? read_element(args->data, data_type, data_at(args, index))
                                    : read_element(args->updates, updates_type, updates_at(args, *claim - 1));
  check_result_one(value);
  write_element(args->result, result_type, result_at(args, index), value);
  *claim = 0;
}

#else

// The result already holds the data. Lines share no element, so one work-item takes each.
KERNEL void scatter_combine(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int line = ITEM_INDEX;
  if (line >= args->items) return;
  const int indices = indices_at(args, line);
  const int updates = updates_at(args, line);
  const int result = result_at(args, line);
  for (int position = 0; position < args->length; ++position) {
    const int target = target_at(args, indices + position * args->indices_stride);
    if (target < 0) continue;
    const int place = result + target * args->result_stride;
    const element update =
        read_element(args->updates, updates_type, updates + position * args->updates_stride);
    const element value = combine(read_element(args->result, result_type, place), update);
    check_result_one(value);
    write_element(args->result, result_type, place, value);
  }
}

#endif
