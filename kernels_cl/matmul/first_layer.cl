// A convolution of an image or a video with up to four features, on mma.sync. A work-group converts its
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
// A patch has a slice for each tap along z.
#define PATCH_PIXELS (WINDOW_Z * PATCH_Y * PATCH_X)
#define OWN_PIXELS ((PATCH_PIXELS + GROUP_SIZE - 1) / GROUP_SIZE)
#define STEPS ((TAPS + TAPS_PER_STEP - 1) / TAPS_PER_STEP)
#define COLUMN_BLOCKS (TILE_COLUMNS / 8)
// In lanes' shares. The gap spreads the steps over the banks as they are stored.
#define STEP_PITCH (COLUMN_BLOCKS * 32 + 4)
#define OWN_PACKS (TILE_COLUMNS / BAND)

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
FUNCTION void stage_weights(const arguments* args, int first_column, LOCAL uint2* fragments) {
  _Pragma("unroll 8") for (uint index = LOCAL_INDEX; index < TILE_COLUMNS * STEPS * 4; index += GROUP_SIZE) {
    const uint line = index / (STEPS * 4);
    const uint share = index % (STEPS * 4);
    const int column = min(first_column + column_in_line(line), COLUMNS - 1);
    const uint2 words = {word_of_weights(args, column, share, 0), word_of_weights(args, column, share, 1)};
    fragments[share / 4 * STEP_PITCH + line * 4 + share % 4] = words;
  }
}

typedef struct {
  int image, z, y, x;  // Of its first output.
} patch_place;

FUNCTION patch_place find_patch(const arguments* args, uint tile) {
  const uint slice = tile / (TILES_X * TILES_Y);
  const patch_place place = {(int)(slice / OUTPUT_Z), (int)(slice % OUTPUT_Z),
                             (int)(tile / TILES_X % TILES_Y * TILE_Y), (int)(tile % TILES_X * TILE_X)};
  return place;
}

// Floats are padded with zeros.
FUNCTION uint bits_of_feature(const arguments* args, int pixel, int feature, bool exists) {
  if (!exists || feature >= FEATURES) return PAD_WORD & 0xffu;
  const int place = pixel + left_feature(args, feature);
  if (LEFT_TYPE == TYPE_F32) return ((GLOBAL const uint*)args->left)[place];
  return is_half(LEFT_TYPE) ? ((GLOBAL const ushort*)args->left)[place] : args->left[place];
}

// This work-item's share of a patch. It stays as it is stored, since a conversion would wait for the loads.
FUNCTION void fetch_patch(const arguments* args, patch_place place, uint pixels[OWN_PIXELS][4]) {
  UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
    const uint index = pass * GROUP_SIZE + LOCAL_INDEX;
    const int z = place.z * STRIDE_Z - PAD_Z + (WINDOW_Z > 1 ? index / (PATCH_Y * PATCH_X) * DILATION_Z : 0);
    const int y = place.y * STRIDE_Y - PAD_Y + (WINDOW_Z > 1 ? index / PATCH_X % PATCH_Y : index / PATCH_X);
    const int x = place.x * STRIDE_X - PAD_X + index % PATCH_X;
    const int pixel = place.image * INPUT_PITCH_B + z * INPUT_PITCH_Z + y * INPUT_PITCH_Y + x * INPUT_PITCH_X;
    const bool exists = index < PATCH_PIXELS && (uint)z < INPUT_Z && (uint)y < INPUT_Y && (uint)x < INPUT_X;
    UNROLL for (int feature = 0; feature < 4; ++feature) {
      pixels[pass][feature] = bits_of_feature(args, pixel, feature, exists);
    }
  }
}

FUNCTION void stage_pixel(const arguments* args, const uint bits[4], LOCAL uint* place) {
  if (INTEGER_SUMS) {
    *place = bits[0] | bits[1] << 8 | bits[2] << 16 | bits[3] << 24;
    return;
  }
  float values[4];
  UNROLL for (int feature = 0; feature < 4; ++feature) {
    values[feature] = LEFT_TYPE == TYPE_F32 ? as_float(bits[feature])
                      : is_half(LEFT_TYPE)  ? half_in_pair(bits[feature], 0, LEFT_TYPE)
                                            : level_in_word(bits[feature], 0, LEFT_TYPE);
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

FUNCTION void multiply_patch(LOCAL const uint* patch, LOCAL const uint2* fragments,
                             sum_pack sums[ROWS_PER_WARP * 2][OWN_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  LOCAL const uint* corner =
      patch + LOCAL_INDEX / 32 * ROWS_PER_WARP * STRIDE_Y * PATCH_X + lane / 4 * STRIDE_X;
  UNROLL for (int step = 0; step < STEPS; ++step) {
    uint left[ROWS_PER_WARP][4];
    UNROLL for (int row = 0; row < ROWS_PER_WARP; ++row) {
      UNROLL for (int index = 0; index < 4; ++index) left[row][index] =
          word_of_step(corner + row * STRIDE_Y * PATCH_X + index % 2 * 8 * STRIDE_X, step, index / 2);
    }
    UNROLL for (int block = 0; block < COLUMN_BLOCKS; ++block) {
      const uint2 right = fragments[step * STEP_PITCH + block * 32 + lane];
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
  LOCAL uint* patch = (LOCAL uint*)(fragments + STEPS * STEP_PITCH);
  const uint group = IN_ORDER(GROUP_INDEX);
  const int first_column = group % COLUMN_TILES * TILE_COLUMNS;
  const uint first_tile = group / COLUMN_TILES * args->tiles_per_group;
  const uint end = min(first_tile + args->tiles_per_group, (uint)args->tiles);
  uint pixels[OWN_PIXELS][4];
  fetch_patch(args, find_patch(args, first_tile), pixels);
  stage_weights(args, first_column, fragments);

  NO_UNROLL for (uint tile = first_tile; tile < end; ++tile) {
    const patch_place place = find_patch(args, tile);
    UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
      const int index = pass * GROUP_SIZE + LOCAL_INDEX;
      if (index < PATCH_PIXELS) stage_pixel(args, pixels[pass], patch + index);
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
        const int position = ((place.image * OUTPUT_Z + place.z) * OUTPUT_Y + y) * OUTPUT_X + x;
        finish(args, fetch(args, position, 0, column, lanes_left(COLUMNS - column)), sums[row][index]);
      }
    }
  }
}
