// Asks the cache for the next product's weights, or for an even sample of them if they are many. Each of a
// work-group's last SENDERS work-items has one piece.

#if SENDERS
FUNCTION void send_weights_ahead(const arguments* args) {
  const int sender = GROUP_SIZE - 1 - LOCAL_INDEX;
  const long first = (long)(GROUP_INDEX * SENDERS + sender) * args->next_pitch;
  if (sender < SENDERS && first < args->next_bytes)
    prefetch_range(args->next_weights + first, min(args->next_share, args->next_bytes - (int)first));
}
#else
#define send_weights_ahead(args)
#endif
