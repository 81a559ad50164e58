#if SENDS_WEIGHTS_AHEAD
// Each work-group asks the cache for its share of the next product's weights.
FUNCTION void send_weights_ahead(const arguments* args) {
  const int first = GROUP_INDEX * args->next_share;
  if (LOCAL_INDEX == GROUP_SIZE - 1 && first < args->next_bytes)
    prefetch_range(args->next_weights + first, min(args->next_share, args->next_bytes - first));
}
#else
#define send_weights_ahead(args)
#endif
