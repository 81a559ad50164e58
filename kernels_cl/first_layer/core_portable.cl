// A first layer in plain f32. The patch has a plane for each feature. A work-item sums the tile's outputs at
// one x, so no two of its taps in a line share an input. Sharing would save reads, but NVIDIA's assembler
// then puts the factors in the same banks of registers, which costs more.

#define DEPTH (TAPS * FEATURES)
// In quads. The gap spreads the depth over the banks as it is stored.
#define WEIGHTS_PITCH (TILE_COLUMNS / 4 + 1)
#define WEIGHTS_CHUNKS (DEPTH * WEIGHTS_PITCH)

#define OWN_ROWS TILE_Y
#define OWN_PACKS (PART_COLUMNS / LANES)
#define ITEMS_ACROSS (TILE_COLUMNS / PART_COLUMNS)

// Local memory serves a pair that reads the same vector in the time of one.
FUNCTION int own_row(int index) {
  return index * TILE_X + (uint)LOCAL_INDEX / (2 * ITEMS_ACROSS) * 2 + (uint)LOCAL_INDEX % 2;
}
FUNCTION int own_column(int index) {
  return (index * ITEMS_ACROSS + (uint)LOCAL_INDEX / 2 % ITEMS_ACROSS) * LANES;
}

FUNCTION void stage_weights(const arguments* args, int first_column, LOCAL uint4* weights) {
  _Pragma("unroll 16") for (uint index = LOCAL_INDEX; index < TILE_COLUMNS * DEPTH; index += GROUP_SIZE) {
    const int column = index / DEPTH;
    const int depth = index % DEPTH;
    ((LOCAL float*)(weights + depth * WEIGHTS_PITCH))[column] =
        read_real(args->right, RIGHT_TYPE,
                  right_column(args, min(first_column + column, COLUMNS - 1)) + right_depth(args, depth));
  }
}

FUNCTION void stage_pixel(const arguments* args, const uint bits[4], LOCAL uint4* patch, uint index) {
  UNROLL for (int feature = 0; feature < FEATURES; ++feature) {
    ((LOCAL float*)patch)[feature * PATCH_PIXELS + index] = real_of_feature(bits[feature]);
  }
}

// It goes to and fro, so that each product shares a register with the one before it.
FUNCTION void multiply_tap(LOCAL const float* inputs, LOCAL const uint4* weights,
                           sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  pack factors[OWN_PACKS];
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const uint4 quad = weights[index * ITEMS_ACROSS];
    const uint words[] = {quad.x, quad.y, quad.z, quad.w};
    EACH_LANE LANE(factors[index]) = as_float(words[lane]);
  }
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    const float input = inputs[row * STRIDE_Y * PATCH_X];
    UNROLL for (int step = 0; step < PART_COLUMNS; ++step) {
      const int column = row % 2 == 0 ? step : PART_COLUMNS - 1 - step;
      AT(sums[row][column / 4], column % 4) += input * AT(factors[column / 4], column % 4);
    }
  }
}

FUNCTION void multiply_patch(LOCAL const uint4* patch, LOCAL const uint4* weights,
                             sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  NO_UNROLL for (uint taps = 0; taps < WINDOW_Z * WINDOW_Y; ++taps) {
    const uint line =
        WINDOW_Z > 1 ? taps / WINDOW_Y * PATCH_Y + taps % WINDOW_Y * DILATION_Y : taps * DILATION_Y;
    LOCAL const float* inputs = (LOCAL const float*)patch + line * PATCH_X + own_row(0) * STRIDE_X;
    LOCAL const uint4* factors = weights + taps * WINDOW_X * FEATURES * WEIGHTS_PITCH + own_column(0) / 4;
    NO_UNROLL for (uint feature = 0; feature < FEATURES; ++feature) {
      UNROLL for (int tap = 0; tap < WINDOW_X; ++tap) {
        multiply_tap(inputs + feature * PATCH_PIXELS + tap * DILATION_X,
                     factors + (tap * FEATURES + feature) * WEIGHTS_PITCH, sums);
      }
    }
  }
}
