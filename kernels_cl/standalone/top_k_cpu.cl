// A work-item takes whole lines. It collects the elements that beat the worst of the best k so far, and
// merges each k of those into the best.

typedef struct {
  long key;  // Higher is better.
  long index;
} entry;

// NaN is the largest, and the zeros are equal.
FUNCTION long key_of(element value) {
#if INTEGER_ELEMENTS
  const long key = value;
#else
#if DOUBLES
  const long size = as_long(fabs(value));
#else
  const long size = as_int(fabs(value));
#endif
  const long key = value != value ? LONG_MAX : value < 0 ? -size : size;
#endif
  return LARGEST ? key : ~key;
}

// Of equal keys, the left one comes first. It stops after `most`.
FUNCTION void merge(GLOBAL const entry* left, int left_count, GLOBAL const entry* right, int right_count,
                    GLOBAL entry* merged, int most) {
  GLOBAL const entry* const left_end = left + left_count;
  GLOBAL const entry* const right_end = right + right_count;
  GLOBAL const entry* const end = merged + min(most, left_count + right_count);
  while (merged < end && left < left_end && right < right_end) {
    // A branch here could not be predicted.
    const long takes_right = right->key > left->key;
    const entry taken = {max(left->key, right->key),
                         left->index ^ ((left->index ^ right->index) & -takes_right)};
    *merged++ = taken;
    right += takes_right;
    left += 1 - takes_right;
  }
  for (GLOBAL const entry* rest = left < left_end ? left : right; merged < end;) *merged++ = *rest++;
}

FUNCTION void swap(GLOBAL entry** first, GLOBAL entry** second) {
  GLOBAL entry* const held = *first;
  *first = *second;
  *second = held;
}

FUNCTION void sort(GLOBAL entry** entries, GLOBAL entry** spare, int count) {
  for (int span = 1; span < count; span *= 2) {
    for (int first = 0; first < count; first += 2 * span) {
      const int middle = min(first + span, count);
      merge(*entries + first, middle - first, *entries + middle, min(span, count - middle), *spare + first,
            count);
    }
    swap(entries, spare);
  }
}

KERNEL void top_k(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int k = args->kept;
  GLOBAL entry* best = (GLOBAL entry*)args->workspace + GROUP_INDEX * 3 * k;
  GLOBAL entry* fresh = best + k;
  GLOBAL entry* spare = fresh + k;
  for (int line = GROUP_INDEX; line < args->lines; line += args->workers) {
    const int data = data_at(args, line);
    for (int index = 0; index < args->length;) {
      const bool is_first = index == 0;
      const long worst = is_first ? 0 : best[k - 1].key;
      int count = 0;
      for (; index < args->length && count < k; ++index) {
        const entry next = {key_of(read_element(args->data, data_type, data + index * args->data_stride)),
                            index};
        fresh[count] = next;
        count += is_first | (next.key > worst);
      }
      sort(&fresh, &spare, count);
      merge(best, is_first ? 0 : k, fresh, count, spare, k);
      swap(&best, &spare);
    }
    const int result = result_at(args, line);
    for (int rank = 0; rank < k; ++rank)
      write_integer(args->result, result_type, result + rank * args->result_stride, best[rank].index);
  }
}
