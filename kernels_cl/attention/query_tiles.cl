// Which tile of queries a work-group takes.

typedef struct {
  int batch;
  int index;
} query_tile;

// Later queries see more keys, so they start first. They do so within a SECTION of the batch at a time, whose
// keys the cache can hold.
FUNCTION query_tile query_tile_of(const arguments* args, uint group) {
  query_tile own;
#if SKIPS_UNSEEN
  const int first = group / (SECTION * args->query_tiles) * SECTION;
  const uint place = group - first * args->query_tiles;
  const uint batches = min(args->batch_count - first, SECTION);
  own.batch = first + place % batches;
  own.index = args->query_tiles - 1 - place / batches;
#else
  own.batch = group / args->query_tiles;
  own.index = group - own.batch * args->query_tiles;
#endif
  return own;
}
