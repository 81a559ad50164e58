// Work-groups that each leave a part of a result count their arrivals, so that the last can join the parts.

// The last also puts the counter back to zero, for the next launch.
FUNCTION bool arrives_last(GLOBAL int* arrivals, int parts, LOCAL int* is_last) {
  // The barrier orders the whole group's stores before the fence, and the fence before its loads.
  GLOBAL_BARRIER();
  if (LOCAL_INDEX == 0) {
    device_fence();
    *is_last = ATOMIC_INCREMENT(arrivals) == parts - 1;
    if (*is_last) *arrivals = 0;
    device_fence();
  }
  GLOBAL_BARRIER();
  return *is_last;
}
