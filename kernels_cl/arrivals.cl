// Work-groups that each leave a part of a result count their arrivals, so that the last can join the parts.

// For one work-item, between two barriers of those for which it arrives. The barrier orders their stores
// before the count, and the count before their loads. The last to arrive puts the counter back to zero.
FUNCTION bool count_arrival(GLOBAL int* arrivals, int parts) {
  return count_in_order(arrivals, parts - 1) == parts - 1;
}

FUNCTION bool arrives_last(GLOBAL int* arrivals, int parts, LOCAL int* is_last) {
  GLOBAL_BARRIER();
  if (LOCAL_INDEX == 0) *is_last = count_arrival(arrivals, parts);
  GLOBAL_BARRIER();
  return *is_last;
}
