// Attention for few queries, whose time is that of reading the keys and values. The queries of all heads that
// share those are the *rows* of one work-group, up to ROWS of them. The tiles of keys are dealt out in turn
// to several such groups or clusters of them, the *parts*, so that neither a length nor a window leaves some
// with all the work.

typedef struct {
  int tile;  // Of rows.
  int part;
  int parts;
  int member;     // Of the part's cluster.
  int batch;      // The first of those that share the keys.
  int first_row;  // Rows count all queries of all batches.
  int rows;
  int keys, values;  // The offsets of the batch.
} share;

FUNCTION share share_of(const arguments* args, uint group) {
  share own;
  own.member = group % CLUSTER_SIZE;
  own.tile = group / CLUSTER_SIZE % ALL_TILES;
  own.part = group / CLUSTER_SIZE / ALL_TILES;
  own.parts = min((int)((args->key_count + KEY_TILE - 1u) / KEY_TILE), MOST_PARTS);
  own.batch = (uint)own.tile / ROW_TILES * SHARING_HEADS;
  const int skipped = (uint)own.tile % ROW_TILES * ROWS;
  own.first_row = own.batch * QUERY_COUNT + skipped;
  own.rows = min(SHARING_HEADS * QUERY_COUNT - skipped, ROWS);
  own.keys = keys_batch(args, own.batch);
  own.values = values_batch(args, own.batch);
  return own;
}

// Surplus rows repeat the last.
FUNCTION int row_of(share own, int row) {
  return own.first_row + min(row, own.rows - 1);
}

FUNCTION int query_of(const arguments* args, share own, int row) {
  return (uint)row_of(own, row) % QUERY_COUNT;
}

// The keys at which a part's tiles start.
typedef struct {
  int first, end, step;
} key_range;

FUNCTION key_range keys_of(const arguments* args, share own, band seen) {
  const int first_query = query_of(args, own, 0);
  const bool is_one_head = first_query + own.rows <= QUERY_COUNT;
  const tour tiles = tour_of(seen, is_one_head ? first_query : 0,
                             (is_one_head ? first_query + own.rows : QUERY_COUNT) - 1, KEY_TILE);
  const int rounds = WINDOW == 0 ? 0 : (uint)(tiles.first + own.parts - 1 - own.part) / own.parts;
  const key_range result = {(own.part + rounds * own.parts) * KEY_TILE, (tiles.first + tiles.seen) * KEY_TILE,
                            own.parts * KEY_TILE};
  return result;
}

// What some keys have given to one row is a *record* of quads. The first holds their top score and the total
// of their weights, and the others their weighted values. All weights are relative to that top.
#define VALUE_QUADS ((VALUE_DEPTH + 3) / 4)
#define RECORD_QUADS (1 + VALUE_QUADS)

#if SPLITS
FUNCTION GLOBAL uint4* record_of(const arguments* args, share own, int part, int row) {
  return (GLOBAL uint4*)args->workspace + ((own.tile * MOST_PARTS + part) * ROWS + row) * RECORD_QUADS;
}
#endif
