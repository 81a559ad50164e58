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

FUNCTION void multiply_taps(const arguments* args, int batch, const position rows[TILE_ROWS],
                            const strip columns[OWN_PACKS], bool is_interior,
                            pack sums[TILE_ROWS][OWN_PACKS]) {
  NO_UNROLL for (int tap_index = 0; tap_index < TAPS; ++tap_index) {
    const position tap = locate_tap(args, tap_index);
    GLOBAL const uchar* starts[TILE_ROWS];
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      starts[row] = args->left + (long)(rows[row].offset + tap.offset) * bytes_of(LEFT_TYPE);
    }
    UNROLL_FEATURES for (int feature = 0; feature < FEATURES; feature += RUN) {
      const long offset =
          (long)left_feature(args, batch * FEATURES_PER_BATCH + feature) * bytes_of(LEFT_TYPE);
      GLOBAL const uchar* inputs[TILE_ROWS];
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        inputs[row] = is_interior || is_inside(args, rows[row], tap) ? starts[row] + offset : args->zeros;
      }
      multiply_run(args, inputs, columns, tap_index * FEATURES + feature, sums);
    }
  }
}

FUNCTION void multiply(const arguments* args, int batch, const position rows[TILE_ROWS],
                       const strip columns[OWN_PACKS], pack sums[TILE_ROWS][OWN_PACKS]) {
  // With an image's few features, testing each tap costs as much as multiplying it.
  bool is_interior = FEATURES <= 4 && TAPS > 1;
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    is_interior &= is_inside(args, rows[row], locate_tap(args, 0)) &
                   is_inside(args, rows[row], locate_tap(args, TAPS - 1));
  }
  if (is_interior) {
    multiply_taps(args, batch, rows, columns, true, sums);
  } else {
    multiply_taps(args, batch, rows, columns, false, sums);
  }
}
