// Feeds NVIDIA's matrix cores: tiles of halves or bytes stream into a ring of STAGES stages in local memory
// by cp.async. A line (a row of the left matrix or a column of the right one) is TILE_DEPTH elements in
// chunks of 16 bytes, swizzled as wgmma expects, which also frees ldmatrix of bank conflicts.

#define CHUNKS (TILE_DEPTH / CHUNK_DEPTH)
#define LINE_BYTES (CHUNKS * 16)
#define LEFT_BYTES (TILE_ROWS * LINE_BYTES)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * LINE_BYTES)
// The swizzle repeats at this period, to which the stages are aligned.
#define SWIZZLE_BYTES 1024

#define LINES_PER_PASS (GROUP_SIZE / CHUNKS)
#define LEFT_PASSES (TILE_ROWS / LINES_PER_PASS)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)

FUNCTION uint chunk_offset(uint line, uint chunk) {
  return line * LINE_BYTES + ((chunk ^ (line / (8 / CHUNKS) % CHUNKS)) << 4);
}

typedef struct {
  uint ring;  // Local addresses.
  uint own_chunk;
  position rows[LEFT_PASSES];
  int columns[RIGHT_PASSES];
} feeder;

FUNCTION feeder make_feeder(const arguments* args, tile own, LOCAL uint4* scratch) {
  feeder source;
  const int line = LOCAL_INDEX / CHUNKS;
  source.ring = (LOCAL_ADDRESS(scratch) + SWIZZLE_BYTES - 1) & ~(SWIZZLE_BYTES - 1u);
  source.own_chunk = source.ring + chunk_offset(line, LOCAL_INDEX % CHUNKS);
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    source.rows[pass] = locate_tile_row(args, own, line + pass * LINES_PER_PASS);
  }
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    source.columns[pass] = locate_tile_column(args, own, column_in_line(line + pass * LINES_PER_PASS));
  }
  return source;
}

FUNCTION void feed_left(const arguments* args, tile own, const feeder* source, uint destination, int depth) {
  const position tap = locate_depth(args, own, depth);
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    const position row = source->rows[pass];
    const uint chunk = destination + pass * LINES_PER_PASS * LINE_BYTES;
    // A copy can fill with nothing but zeros.
    if (COPIES_LEFT && (PAD_WORD == 0 || is_inside(row, tap))) {
      copy_chunk(chunk, left_address(args, row, tap), has_depth(depth) & is_inside(row, tap));
    } else {
      store_shared(chunk, left_chunk(args, own, row, depth));
    }
  }
}

FUNCTION void feed_right(const arguments* args, const feeder* source, uint destination, int depth) {
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    const uint chunk = destination + pass * LINES_PER_PASS * LINE_BYTES;
    if (COPIES_RIGHT) {
      copy_chunk(chunk, right_address(args, source->columns[pass], depth), has_depth(depth));
    } else {
      store_shared(chunk, right_chunk(args, source->columns[pass], depth));
    }
  }
}

// Starts the copies for one iteration. Past the last it commits an empty group, which keeps the count in
// step.
FUNCTION void feed(const arguments* args, tile own, const feeder* source, uint iteration) {
  if (iteration < ITERATIONS) {
    const uint destination = source->own_chunk + iteration % STAGES * STAGE_BYTES;
    const int depth = own.depth + iteration * TILE_DEPTH + LOCAL_INDEX % CHUNKS * CHUNK_DEPTH;
    feed_left(args, own, source, destination, depth);
    feed_right(args, source, destination + LEFT_BYTES, depth);
  }
  commit_copies();
}
