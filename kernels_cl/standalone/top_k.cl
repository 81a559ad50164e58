// One pass of a merge sort that keeps only the best k of each run. A run holds the indices of the best `kept`
// among `span` neighbouring elements, and `ways` runs become one. Each work-item takes one entry, and finds
// its new place by counting the entries that come before it. The first pass has runs of one element, which
// are not stored, and the last writes the result.

// NaN is the largest.
FUNCTION bool is_below(element left, element right) {
  return left < right || (right != right && left == left);
}

FUNCTION bool is_better(element left, element right) {
  return LARGEST ? is_below(right, left) : is_below(left, right);
}

FUNCTION int run_length(const arguments* args, int run) {
  return min(args->kept, args->length - run * args->span);
}

FUNCTION int entry_at(const arguments* args, int line, int run, int place) {
  if (args->span == 1) return run;
  return ((GLOBAL const int*)args->workspace +
          args->source_start)[(line * args->runs + run) * args->kept + place];
}

KERNEL void top_k(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int item = ITEM_INDEX;
  const int place = item % args->kept;
  const int run = item / args->kept % args->runs;
  const int line = item / args->kept / args->runs;
  if (item >= args->items || place >= run_length(args, run)) return;
  const int data = data_at(args, line);
  const int index = entry_at(args, line, run, place);
  const element own = read_element(args->data, data_type, data + index * args->data_stride);

  const int merged = run / args->ways;
  const int end = min((merged + 1) * args->ways, args->runs);
  int rank = place;
  for (int other = merged * args->ways; other < end && rank < args->merged_kept; ++other) {
    int low = 0;
    int high = other == run ? 0 : run_length(args, other);
    while (low < high) {
      const int middle = low + (high - low) / 2;
      const element rival =
          read_element(args->data, data_type, data + entry_at(args, line, other, middle) * args->data_stride);
      // Of equal elements, that of the earlier run comes first.
      if (other < run ? !is_better(own, rival) : is_better(rival, own)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    rank += low;
  }
  if (rank >= args->merged_kept) return;

  const int merged_runs = (args->runs + args->ways - 1) / args->ways;
  if (merged_runs == 1) {
    write_integer(args->result, result_type, result_at(args, line) + rank * args->result_stride, index);
  } else {
    ((GLOBAL int*)args->workspace +
     args->merged_start)[(line * merged_runs + merged) * args->merged_kept + rank] = index;
  }
}
