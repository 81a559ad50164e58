// A first layer on mma.sync. The patch holds halves or bytes, with each pixel's features filled up to four. A
// lane's share of the instruction's depth is then two words: one pixel of halves, or two of bytes.

#define TAPS_PER_STEP (INTEGER_SUMS ? 8 : 4)
// A warp computes so many rows of the tile's outputs, each for all its columns.
#define ROWS_PER_WARP (PART_ROWS / TILE_X)
#define STEPS ((TAPS + TAPS_PER_STEP - 1) / TAPS_PER_STEP)
#define COLUMN_BLOCKS (TILE_COLUMNS / 8)
// In lanes' shares. The gap spreads the steps over the banks as they are stored.
#define STEP_PITCH (COLUMN_BLOCKS * 32 + 4)
#define WEIGHTS_CHUNKS (STEPS * STEP_PITCH / 2)

#define OWN_ROWS (ROWS_PER_WARP * 2)
#define OWN_PACKS (TILE_COLUMNS / BAND)

FUNCTION int own_row(int index) {
  return (uint)LOCAL_INDEX / 32 * PART_ROWS + index * 8 + (uint)LOCAL_INDEX % 32 / 4;
}
FUNCTION int own_column(int index) {
  return index * BAND + (uint)LOCAL_INDEX % 4 * LANES;
}

// A patch has a plane for each word of its pixels. Words that are loaded together get registers in another
// order than the instruction's, and the moves between them would take longer than the products.
#define PLANES (INTEGER_SUMS ? 1 : 2)

FUNCTION uint word_of_pixel(const float values[4], int plane, int type) {
  return INTEGER_SUMS ? word_of_levels(values, type)
                      : pair_of(values[2 * plane], values[2 * plane + 1], OPERAND_TYPE);
}

// Of the first or the second word in a lane's share of a step.
FUNCTION int plane_of(int word) {
  return word % PLANES;
}
FUNCTION int first_tap_of(int step, int word) {
  return step * TAPS_PER_STEP + word / PLANES * 4;
}

FUNCTION uint word_of_weights(const arguments* args, int column, uint share, int word) {
  const int tap = first_tap_of(share / 4, word) + share % 4;
  float values[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  UNROLL for (int feature = 0; feature < FEATURES; ++feature) {
    if (feature * PLANES / 4 != plane_of(word)) continue;
    const int place = right_column(args, column) + right_depth(args, tap * FEATURES + feature);
    if (tap < TAPS) values[feature] = read_real(args->right, RIGHT_TYPE, place);
    check_right_one(values[feature]);
  }
  return word_of_pixel(values, plane_of(word), RIGHT_TYPE);
}

// Read as they lie, and stored as the lanes will read them, with the columns in the order that makes a lane's
// sums whole packs.
FUNCTION void stage_weights(const arguments* args, int first_column, LOCAL uint4* weights) {
  LOCAL uint2* fragments = (LOCAL uint2*)weights;
  _Pragma("unroll 8") for (uint index = LOCAL_INDEX; index < TILE_COLUMNS * STEPS * 4; index += GROUP_SIZE) {
    const uint line = index / (STEPS * 4);
    const uint share = index % (STEPS * 4);
    const int column = min(first_column + column_in_line(line), COLUMNS - 1);
    const uint2 words = {word_of_weights(args, column, share, 0), word_of_weights(args, column, share, 1)};
    fragments[share / 4 * STEP_PITCH + line * 4 + share % 4] = words;
  }
}

FUNCTION void stage_pixel(const arguments* args, const uint bits[4], LOCAL uint4* patch, uint index) {
  LOCAL uint* place = (LOCAL uint*)patch + index;
  if (INTEGER_SUMS) {
    *place = bits[0] | bits[1] << 8 | bits[2] << 16 | bits[3] << 24;
    return;
  }
  float values[4];
  UNROLL for (int feature = 0; feature < 4; ++feature) {
    values[feature] = real_of_feature(bits[feature]);
    if (feature < FEATURES) check_left_one(values[feature]);
  }
  UNROLL for (int plane = 0; plane < PLANES; ++plane) place[plane * PATCH_PIXELS] =
      word_of_pixel(values, plane, LEFT_TYPE);
}

// Zeros past the window's last tap.
FUNCTION uint word_of_step(LOCAL const uint* corner, int step, int word) {
  const uint tap = first_tap_of(step, word) + LOCAL_INDEX % 4;
  if (first_tap_of(step, word) + 3 >= TAPS && tap >= TAPS) return 0;
  const uint line = tap / (WINDOW_Y * WINDOW_X) * PATCH_Y + tap / WINDOW_X % WINDOW_Y * DILATION_Y;
  return corner[plane_of(word) * PATCH_PIXELS + line * PATCH_X + tap % WINDOW_X * DILATION_X];
}

FUNCTION void multiply_patch(LOCAL const uint4* patch, LOCAL const uint4* weights,
                             sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  LOCAL const uint* corner =
      (LOCAL const uint*)patch + LOCAL_INDEX / 32 * ROWS_PER_WARP * STRIDE_Y * PATCH_X + lane / 4 * STRIDE_X;
  UNROLL for (int step = 0; step < STEPS; ++step) {
    uint left[ROWS_PER_WARP][4];
    UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
      UNROLL for (int index = 0; index < 4; ++index) left[row][index] =
          word_of_step(corner + row * STRIDE_Y * PATCH_X + index % 2 * 8 * STRIDE_X, step, index / 2);
    }
    UNROLL for (int block = 0; block < COLUMN_BLOCKS; ++block) {
      const uint2 right = ((LOCAL const uint2*)weights)[step * STEP_PITCH + block * 32 + lane];
      UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
        multiply_fragments(&FRAGMENT_SUM(sums, row, block, 0), &FRAGMENT_SUM(sums, row, block, 2), left[row],
                           right.x, right.y);
      }
    }
  }
}
