// A two-dimensional convolution of an image with up to four features, on mma.sync. A work-group converts its
// patch of the image once, from any format and type, to halves or bytes with each pixel's features filled up
// to four. A lane's share of the instruction's depth is then two words: one pixel of halves, or two of bytes.

#define TAPS_PER_STEP (INTEGER_SUMS ? 8 : 4)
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
#define STEPS ((TAPS + TAPS_PER_STEP - 1) / TAPS_PER_STEP)
#define COLUMN_BLOCKS (TILE_COLUMNS / 8)
#define FRAGMENTS (STEPS * COLUMN_BLOCKS * 32)
#define OWN_PACKS (TILE_COLUMNS / BAND)

#if INTEGER_SUMS
typedef uint pixel_bits;

FUNCTION pixel_bits to_bits(const float values[4], int type) {
  return word_of_levels(values, type);
}
// `second` is four taps further on.
FUNCTION uint2 share_of(pixel_bits first, pixel_bits second) {
  const uint2 words = {first, second};
  return words;
}
#else
typedef uint2 pixel_bits;

FUNCTION pixel_bits to_bits(const float values[4], int type) {
  const uint2 halves = {pair_of(values[0], values[1], OPERAND_TYPE),
                        pair_of(values[2], values[3], OPERAND_TYPE)};
  return halves;
}
FUNCTION uint2 share_of(pixel_bits first, pixel_bits second) {
  return first;
}
#endif

FUNCTION pixel_bits weights_of_tap(const arguments* args, int column, int tap) {
  float values[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  UNROLL for (int feature = 0; feature < FEATURES; ++feature) {
    const int place = right_column(args, column) + right_depth(args, tap * FEATURES + feature);
    if (tap < TAPS) values[feature] = read_real(args->right, RIGHT_TYPE, place);
    check_right_one(values[feature]);
  }
  return to_bits(values, RIGHT_TYPE);
}

// Stored as the lanes will read them, with the columns in the order that makes a lane's sums whole packs.
FUNCTION void stage_weights(const arguments* args, int first_column, LOCAL uint2* fragments) {
  UNROLL for (int first = 0; first < FRAGMENTS; first += GROUP_SIZE) {
    const uint index = first + LOCAL_INDEX;
    const int block = index / 32 % COLUMN_BLOCKS;
    const int line = index % 32 / 4;
    const int tap = index / (32 * COLUMN_BLOCKS) * TAPS_PER_STEP + index % 4;
    const int column = min(first_column + column_in_line(block * 8 + line), COLUMNS - 1);
    const uint2 share = share_of(weights_of_tap(args, column, tap), weights_of_tap(args, column, tap + 4));
    if (index < FRAGMENTS) fragments[index] = share;
  }
}

typedef struct {
  int image, y, x;  // Of its first output.
} patch_place;

FUNCTION patch_place find_patch(const arguments* args, uint tile) {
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
                                  : PAD_VALUE;
    }
  }
}

// Zeros past the window's last tap.
FUNCTION pixel_bits pixel_of_tap(LOCAL const pixel_bits* corner, uint first_tap) {
  const uint tap = first_tap + LOCAL_INDEX % 4;
  const float zeros[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  if (first_tap + 3 >= TAPS && tap >= TAPS) return to_bits(zeros, LEFT_TYPE);
  return corner[tap / WINDOW_X * DILATION_Y * PATCH_X + tap % WINDOW_X * DILATION_X];
}

FUNCTION uint2 share_of_step(LOCAL const pixel_bits* corner, int step) {
  return share_of(pixel_of_tap(corner, step * TAPS_PER_STEP), pixel_of_tap(corner, step * TAPS_PER_STEP + 4));
}

FUNCTION void multiply_patch(LOCAL const pixel_bits* patch, LOCAL const uint2* fragments,
                             sum_pack sums[ROWS_PER_WARP * 2][OWN_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  LOCAL const pixel_bits* corner =
      patch + LOCAL_INDEX / 32 * ROWS_PER_WARP * STRIDE_Y * PATCH_X + lane / 4 * STRIDE_X;
  UNROLL for (int step = 0; step < STEPS; ++step) {
    uint left[ROWS_PER_WARP][4];
    UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
      const uint2 upper = share_of_step(corner + row * STRIDE_Y * PATCH_X, step);
      const uint2 lower = share_of_step(corner + row * STRIDE_Y * PATCH_X + 8 * STRIDE_X, step);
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
  await_earlier_launches();
  LARGE_LOCAL_STORAGE(scratch);
  LOCAL uint2* fragments = (LOCAL uint2*)scratch;
  LOCAL pixel_bits* patch = (LOCAL pixel_bits*)(fragments + FRAGMENTS);
  const uint group = IN_ORDER(GROUP_INDEX);
  const int first_column = group % COLUMN_TILES * TILE_COLUMNS;
  const uint first_tile = group / COLUMN_TILES * args->tiles_per_group;
  const uint end = min(first_tile + args->tiles_per_group, (uint)args->tiles);
  float pixels[OWN_PIXELS][4];
  fetch_patch(args, find_patch(args, first_tile), pixels);
  stage_weights(args, first_column, fragments);

  NO_UNROLL for (uint tile = first_tile; tile < end; ++tile) {
    const patch_place place = find_patch(args, tile);
    UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
      const int index = pass * GROUP_SIZE + LOCAL_INDEX;
      UNROLL for (int feature = 0; feature < FEATURES; ++feature) check_left_one(pixels[pass][feature]);
      if (index < PATCH_PIXELS) patch[index] = to_bits(pixels[pass], LEFT_TYPE);
    }
    if (tile + 1 < end) fetch_patch(args, find_patch(args, tile + 1), pixels);
    BARRIER();
    sum_pack sums[ROWS_PER_WARP * 2][OWN_PACKS];
    UNROLL for (int row = 0; row < ROWS_PER_WARP * 2; ++row) {
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = zero_sums();
    }
    multiply_patch(patch, fragments, sums);
    BARRIER();

    UNROLL for (int row = 0; row < ROWS_PER_WARP * 2; ++row) {
      const int y = place.y + LOCAL_INDEX / 32 * ROWS_PER_WARP + row / 2;
      const int x = place.x + row % 2 * 8 + LOCAL_INDEX % 32 / 4;
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
        const int column = first_column + index * BAND + LOCAL_INDEX % 4 * LANES;
        if (y >= OUTPUT_Y || x >= OUTPUT_X || column >= COLUMNS) continue;
        const int position = (place.image * OUTPUT_Y + y) * OUTPUT_X + x;
        finish(args, fetch(args, position, 0, column, lanes_left(COLUMNS - column)), sums[row][index]);
      }
    }
  }
}
