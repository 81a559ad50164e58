// A work-group's share of the product on a GPU.
//
// A batch is a matrix of a batched gemm, which moves the result's rows, or a group of a convolution, which
// moves its columns and the input's features.

#define DEPTH (TAPS * FEATURES)
// With twin weights a tile sums its columns twice, first by the product's own weights.
#define SUMMED_COLUMNS (TILE_COLUMNS * (1 + HAS_TWIN))
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
// Each of SPLIT work-groups takes ITERATIONS tiles of the depth.
// Where DEPTH_VARIES, that or the split is an argument, and the compiler can unroll nothing by it.
#define DEPTH_IS_RAGGED (DEPTH_VARIES || ITERATIONS * SPLIT * TILE_DEPTH != DEPTH)
#define FITS_IN_RING (!DEPTH_VARIES && ITERATIONS <= STAGES)
// The elements in the 16 bytes that matrix units are fed by.
#define CHUNK_DEPTH (INTEGER_SUMS ? 16 : 8)

typedef struct {
  int index;
  int part;
  int batch;
  int row;  // These three are its first.
  int column;
  int depth;
} tile;

// Columns change fastest, so that the work-groups that run together share their rows in the cache.
FUNCTION tile find_tile(const arguments* args, uint group) {
  tile own;
  own.part = group % SPLIT;
  own.index = group / SPLIT;
  const uint band = (uint)own.index / COLUMN_TILES;
  own.batch = IS_BATCHED ? band / (uint)args->row_tiles : 0;
  own.row = (band - own.batch * args->row_tiles) * TILE_ROWS;
  own.column = (uint)own.index % COLUMN_TILES * TILE_COLUMNS;
  own.depth = own.part * ITERATIONS * TILE_DEPTH;
  return own;
}
