// A work-group's share of the product, and how the GPU cores find their operands' elements.
//
// A batch is a matrix of a batched gemm, which moves the result's rows, or a group of a convolution, which
// moves its columns and the input's features.

#define DEPTH (TAPS * FEATURES)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define DEPTH_TILES ((DEPTH + TILE_DEPTH - 1) / TILE_DEPTH)
// Each of SPLIT work-groups takes this many tiles of the depth.
#define ITERATIONS ((DEPTH_TILES + SPLIT - 1) / SPLIT)
#define DEPTH_IS_RAGGED (ITERATIONS * SPLIT * TILE_DEPTH != DEPTH)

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

// The product's row that a tile has in one of its lines.
#define ROW_OF_LINE(args, own, line) ((own).row + (line))

// Rows and columns past the end repeat the last one. They are computed like any other, and never stored.
FUNCTION position locate_tile_row(const arguments* args, tile own, int row) {
  return locate_row(args, own.batch, min(own.row + row, args->rows - 1));
}

FUNCTION int locate_tile_column(const arguments* args, tile own, int column) {
  const int inside = min(own.column + column, COLUMNS - 1);
  return right_batch(args, own.batch) + right_column(args, own.batch * COLUMNS_PER_BATCH + inside);
}

FUNCTION position locate_depth(const arguments* args, tile own, uint depth) {
  position result = locate_tap(depth / FEATURES);
  result.offset += left_feature(args, own.batch * FEATURES_PER_BATCH + (TAPS > 1 ? depth % FEATURES : depth));
  return result;
}

FUNCTION bool has_depth(int depth) {
  return !DEPTH_IS_RAGGED || depth < DEPTH;
}

FUNCTION GLOBAL const uchar* left_address(const arguments* args, position row, position tap) {
  return args->left + (long)(row.offset + tap.offset) * bytes_of(LEFT_TYPE);
}

FUNCTION GLOBAL const uchar* right_address(const arguments* args, int column, int depth) {
  return args->right + (long)(column + right_depth(args, depth)) * bytes_of(RIGHT_TYPE);
}
