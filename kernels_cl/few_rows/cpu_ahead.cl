// A processor's own prefetcher loses a stream at each page, and among several records.

#define CACHE_LINE_BYTES 64

// A place beyond the buffer does no harm.
FUNCTION void read_ahead(GLOBAL const uchar* place) {
#if defined(__x86_64__) || defined(__aarch64__)
  // OpenCL's own `prefetch` does nothing on PoCL.
  __builtin_prefetch((const void*)((size_t)place + AHEAD_BYTES));
#endif
}
