// A *line* holds the weights of one column, and is read in chunks of 16 bytes. A chunk of encoded weights
// comes with the scales and zero points of its blocks, as bits that are not looked at before they are needed.

#define CHUNK_WEIGHTS (128 / WEIGHT_BITS)
#define LINE_CHUNKS ((DEPTH + CHUNK_WEIGHTS - 1) / CHUNK_WEIGHTS)
#define CHUNK_BLOCKS ((CHUNK_WEIGHTS + BLOCK - 1) / BLOCK)
#define BLOCK_CHUNKS ((BLOCK + CHUNK_WEIGHTS - 1) / CHUNK_WEIGHTS)
#define IS_RAGGED (4 * STEPS * SPLIT * CHUNK_WEIGHTS != DEPTH)

typedef struct {
  uint words[4];
  uint scales[CHUNK_BLOCKS];
  uint zero_points[CHUNK_BLOCKS];
} chunk;

FUNCTION uint bits_at(GLOBAL const uchar* start, int type, int place) {
  if (bytes_of(type) == 1) return start[place];
  return bytes_of(type) == 2 ? ((GLOBAL const ushort*)start)[place] : ((GLOBAL const uint*)start)[place];
}

// Beyond the line's end it is zero.
FUNCTION chunk load_chunk(GLOBAL const uchar* line, uint index) {
  const bool exists = !IS_RAGGED || index < LINE_CHUNKS;
  uint4 words = {0, 0, 0, 0};
  if (exists) words = load_once((GLOBAL const uint4*)line + index);
  chunk loaded = {{words.x, words.y, words.z, words.w}, {0}, {0}};
#if IS_ENCODED
  UNROLL for (int block = 0; block < CHUNK_BLOCKS; ++block) {
    const int wanted = index / BLOCK_CHUNKS * CHUNK_BLOCKS + block;
    const int place = IS_RAGGED ? min(wanted, (DEPTH - 1) / BLOCK) : wanted;
    const uint scale = exists ? bits_at(line + right_encoding.scales_start, RIGHT_TYPE, place) : 0;
    loaded.scales[block] = without_delay(scale);
    loaded.zero_points[block] = 1u << (WEIGHT_BITS - 1);
    if (!right_encoding.has_zero_points) continue;
    loaded.zero_points[block] = without_delay(
        bits_at(line + right_encoding.zero_points_start, right_encoding.zero_point_type, place));
  }
#endif
  return loaded;
}
