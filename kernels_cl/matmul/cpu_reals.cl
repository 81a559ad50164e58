// The sums of a CPU device's tile, in f32. Features are read in runs of RUN that lie together, such as one
// block of b_fs_yx_fsv16.

FUNCTION void multiply_run(const arguments* args, GLOBAL const uchar* const inputs[TILE_ROWS],
                           const strip columns[OWN_PACKS], int depth, pack sums[TILE_ROWS][OWN_PACKS]) {
  // Halves are widened a vector at a time, since single ones are converted in software.
  const bool widens = LEFT_TYPE == TYPE_F16 && RUN == LANES;
  pack widened[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    if (widens) widened[row] = load_run(inputs[row], LEFT_TYPE, 0);
  }
  UNROLL_RUN for (int step = 0; step < RUN; ++step) {
    pack weights[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      weights[index] =
          load(args->right + (long)right_depth(args, depth + step) * bytes_of(RIGHT_TYPE), columns[index]);
    }
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      const float value = widens ? LANES_OF(widened[row])[step] : read_real(inputs[row], LEFT_TYPE, step);
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] += value * weights[index];
    }
  }
}

FUNCTION void multiply(const arguments* args, int batch, const position rows[TILE_ROWS],
                       const strip columns[OWN_PACKS], pack sums[TILE_ROWS][OWN_PACKS]) {
  NO_UNROLL for (int tap_index = 0; tap_index < TAPS; ++tap_index) {
    const position tap = locate_tap(tap_index);
    UNROLL_FEATURES for (int feature = 0; feature < FEATURES; feature += RUN) {
      const int offset = tap.offset + left_feature(args, batch * FEATURES_PER_BATCH + feature);
      GLOBAL const uchar* inputs[TILE_ROWS];
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        inputs[row] = is_inside(rows[row], tap)
                          ? args->left + (long)(rows[row].offset + offset) * bytes_of(LEFT_TYPE)
                          : args->zeros;
      }
      multiply_run(args, inputs, columns, tap_index * FEATURES + feature, sums);
    }
  }
}
