// A two-dimensional convolution of an image with up to four features, on mma.sync. A work-group converts its
// patch of the image to f16 once, from any format and type, with each pixel's features filled up to four. The
// instruction's depth of 16 is then four taps, and a lane's share of it is one pixel: a single load.

#define WARPS (GROUP_SIZE / 32)
// A warp computes ROWS_PER_WARP rows of 16 outputs, each for TILE_COLUMNS features.
#define TILE_X 16
#define TILE_Y (WARPS * ROWS_PER_WARP)
#define TILES_X ((OUTPUT_X + TILE_X - 1) / TILE_X)
#define TILES_Y ((OUTPUT_Y + TILE_Y - 1) / TILE_Y)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define PATCH_X ((TILE_X - 1) * STRIDE_X + (WINDOW_X - 1) * DILATION_X + 1)
#define PATCH_Y ((TILE_Y - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1)
#define PATCH_PIXELS (PATCH_X * PATCH_Y)
#define OWN_PIXELS ((PATCH_PIXELS + GROUP_SIZE - 1) / GROUP_SIZE)
#define STEPS ((TAPS + 3) / 4)
#define COLUMN_BLOCKS (TILE_COLUMNS / 8)
#define FRAGMENTS (STEPS * COLUMN_BLOCKS * 32)

FUNCTION uint2 to_halves(const float values[4]) {
  const uint2 halves = {pair_of_halves(values[0], values[1]), pair_of_halves(values[2], values[3])};
  return halves;
}

// Stored as the lanes will read them, with the columns in the order that makes a lane's sums whole packs.
FUNCTION void stage_weights(const arguments* args, int first_column, LOCAL uint2* fragments) {
  UNROLL for (int first = 0; first < FRAGMENTS; first += GROUP_SIZE) {
    const uint index = first + LOCAL_INDEX;
    const int block = index / 32 % COLUMN_BLOCKS;
    const int line = index % 32 / 4;
    const int tap = index / (32 * COLUMN_BLOCKS) * 4 + index % 4;
    const int column = min(first_column + column_in_line(block * 8 + line), COLUMNS - 1);
    float values[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    UNROLL for (int feature = 0; feature < FEATURES; ++feature) {
      const int place = right_column(args, column) + right_depth(args, tap * FEATURES + feature);
      if (tap < TAPS) values[feature] = read_real(args->right, RIGHT_TYPE, place);
    }
    if (index < FRAGMENTS) fragments[index] = to_halves(values);
  }
}

typedef struct {
  int image, y, x;  // Of its first output.
} patch_place;

FUNCTION patch_place find_patch(uint tile) {
  const patch_place place = {(int)(tile / (TILES_X * TILES_Y)), (int)(tile / TILES_X % TILES_Y * TILE_Y),
                             (int)(tile % TILES_X * TILE_X)};
  return place;
}

// This work-item's share of a patch. It stays unconverted, so that nothing waits for the loads yet.
FUNCTION void fetch_patch(const arguments* args, patch_place place, float pixels[OWN_PIXELS][4]) {
  UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
    const uint index = pass * GROUP_SIZE + LOCAL_INDEX;
    const int y = place.y * STRIDE_Y - PAD_Y + index / PATCH_X;
    const int x = place.x * STRIDE_X - PAD_X + index % PATCH_X;
    const int pixel = place.image * INPUT_PITCH_B + y * INPUT_PITCH_Y + x * INPUT_PITCH_X;
    const bool exists = index < PATCH_PIXELS && (uint)y < INPUT_Y && (uint)x < INPUT_X;
    UNROLL for (int feature = 0; feature < 4; ++feature) {
      pixels[pass][feature] = exists && feature < FEATURES
                                  ? read_real(args->left, LEFT_TYPE, pixel + left_feature(args, feature))
                                  : 0.0f;
    }
  }
}

FUNCTION void multiply_patch(LOCAL const uint2* patch, LOCAL const uint2* fragments,
                             pack sums[ROWS_PER_WARP * 2][TILE_COLUMNS / 32]) {
  const int lane = LOCAL_INDEX % 32;
  LOCAL const uint2* corner =
      patch + LOCAL_INDEX / 32 * ROWS_PER_WARP * STRIDE_Y * PATCH_X + lane / 4 * STRIDE_X;
  UNROLL for (int step = 0; step < STEPS; ++step) {
    const uint tap = step * 4 + lane % 4;
    uint left[ROWS_PER_WARP][4];
    UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
      const int place =
          (row * STRIDE_Y + tap / WINDOW_X * DILATION_Y) * PATCH_X + tap % WINDOW_X * DILATION_X;
      uint2 upper = {0, 0};
      uint2 lower = {0, 0};
      if (step * 4 + 3 < TAPS || tap < TAPS) {
        upper = corner[place];
        lower = corner[place + 8 * STRIDE_X];
      }
      left[row][0] = upper.x;
      left[row][1] = lower.x;
      left[row][2] = upper.y;
      left[row][3] = lower.y;
    }
    UNROLL for (int block = 0; block < COLUMN_BLOCKS; ++block) {
      const uint2 right = fragments[(step * COLUMN_BLOCKS + block) * 32 + lane];
      UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
        multiply_fragments(&FRAGMENT_SUM(sums, row, block, 0), &FRAGMENT_SUM(sums, row, block, 2), left[row],
                           right.x, right.y);
      }
    }
  }
}

// A work-group keeps its weights for `tiles_per_group` patches, and reads each while it multiplies the one
// before.
KERNEL void first_layer(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  LOCAL uint2* fragments = (LOCAL uint2*)scratch;
  LOCAL uint2* patch = fragments + FRAGMENTS;
  const int first_column = (uint)GROUP_INDEX % COLUMN_TILES * TILE_COLUMNS;
  const uint first_tile = (uint)GROUP_INDEX / COLUMN_TILES * args->tiles_per_group;
  const uint end = min(first_tile + args->tiles_per_group, (uint)args->tiles);
  float pixels[OWN_PIXELS][4];
  fetch_patch(args, find_patch(first_tile), pixels);
  stage_weights(args, first_column, fragments);

  NO_UNROLL for (uint tile = first_tile; tile < end; ++tile) {
    const patch_place place = find_patch(tile);
    UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
      const int index = pass * GROUP_SIZE + LOCAL_INDEX;
      if (index < PATCH_PIXELS) patch[index] = to_halves(pixels[pass]);
    }
    if (tile + 1 < end) fetch_patch(args, find_patch(tile + 1), pixels);
    BARRIER();
    pack sums[ROWS_PER_WARP * 2][TILE_COLUMNS / 32];
    UNROLL for (int row = 0; row < ROWS_PER_WARP * 2; ++row) {
      UNROLL for (int index = 0; index < TILE_COLUMNS / 32; ++index) sums[row][index] = splat(0.0f);
    }
    multiply_patch(patch, fragments, sums);
    BARRIER();

    UNROLL for (int row = 0; row < ROWS_PER_WARP * 2; ++row) {
      const int y = place.y + LOCAL_INDEX / 32 * ROWS_PER_WARP + row / 2;
      const int x = place.x + row % 2 * 8 + LOCAL_INDEX % 32 / 4;
      UNROLL for (int index = 0; index < TILE_COLUMNS / 32; ++index) {
        const int column = first_column + index * 32 + LOCAL_INDEX % 4 * 8;
        if (y >= OUTPUT_Y || x >= OUTPUT_X || column >= COLUMNS) continue;
        const int position = (place.image * OUTPUT_Y + y) * OUTPUT_X + x;
        finish(args, fetch(args, position, 0, column, lanes_left(COLUMNS - column)), sums[row][index]);
      }
    }
  }
}
