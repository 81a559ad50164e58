// Fills the ring by cp.async, with every work-item's help. It serves any loader.

#define LINES_PER_PASS (GROUP_SIZE / CHUNKS)
#define LEFT_PASSES (TILE_ROWS / LINES_PER_PASS)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)

typedef struct {
  uint ring;  // Local addresses.
  uint own_chunk;
  position rows[LEFT_PASSES];
  int columns[RIGHT_PASSES];
  // From its first line on. Lines past the end are not read, as all work-groups would queue for the same
  // ones.
  int rows_left, columns_left;
} feeder;

FUNCTION feeder make_feeder(const arguments* args, tile own, LOCAL uint4* scratch) {
  feeder source;
  const int line = LOCAL_INDEX / CHUNKS;
  source.ring = ring_in(scratch);
  source.own_chunk = source.ring + chunk_offset(line, LOCAL_INDEX % CHUNKS);
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    source.rows[pass] = locate_tile_row(args, own, line + pass * LINES_PER_PASS);
  }
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    source.columns[pass] = locate_tile_column(args, own, column_in_line(line + pass * LINES_PER_PASS));
  }
  source.rows_left = args->rows - own.row - line;
  source.columns_left = COLUMNS - own.column - column_in_line(line);
  return source;
}

FUNCTION void feed_left(const arguments* args, tile own, const feeder* source, uint destination, int depth) {
  const position tap = locate_depth(args, own, depth);
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    const position row = source->rows[pass];
    const uint chunk = destination + pass * LINES_PER_PASS * LINE_BYTES;
    // A copy can fill with nothing but zeros.
    if (COPIES_LEFT && (PAD_WORD == 0 || is_inside(args, row, tap))) {
      copy_chunk(
          chunk, left_address(args, row, tap),
          has_depth(args, depth) & is_inside(args, row, tap) & (pass * LINES_PER_PASS < source->rows_left));
    } else {
      store_shared(chunk, left_chunk(args, own, row, depth));
    }
  }
}

FUNCTION void feed_right(const arguments* args, const feeder* source, uint destination, int depth) {
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    const uint chunk = destination + pass * LINES_PER_PASS * LINE_BYTES;
    const bool exists = COLUMNS_FILL_TILES || column_in_line(pass * LINES_PER_PASS) < source->columns_left;
    if (COPIES_RIGHT) {
      copy_chunk(chunk, right_address(args, source->columns[pass], depth), has_depth(args, depth) & exists);
    } else {
      store_shared(chunk, right_chunk(args, source->columns[pass], depth));
    }
  }
}

// Starts the copies for one iteration, into `stage`. Past the last it commits an empty group, which keeps the
// count in step.
FUNCTION void feed(const arguments* args, tile own, const feeder* source, uint iteration, uint stage) {
  if (iteration < ITERATIONS) {
    const uint destination = source->own_chunk + stage;
    const int depth = own.depth + iteration * TILE_DEPTH + LOCAL_INDEX % CHUNKS * CHUNK_DEPTH;
    feed_left(args, own, source, destination, depth);
    feed_right(args, source, destination + LEFT_BYTES, depth);
  }
  commit_copies();
}
