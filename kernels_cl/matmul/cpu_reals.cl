// The sums of a CPU device's tile, in f32. Features are read in runs of RUN that lie together, such as one
// block of b_fs_yx_fsv16.

FUNCTION void multiply_run(const arguments* args, int batch, GLOBAL const uchar* const inputs[TILE_ROWS],
                           int first_column, int depth, later_weights* later,
                           pack sums[TILE_ROWS][OWN_PACKS]) {
  // Halves are widened a vector at a time, since single ones are converted in software.
  const bool widens = LEFT_TYPE == TYPE_F16 && RUN == LANES;
  pack widened[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    if (widens) widened[row] = load_run(inputs[row], LEFT_TYPE, 0);
  }
  _Pragma("unroll 4") for (int step = 0; step < RUN; ++step) {
    request_more(later);
    pack weights[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      weights[index] = weights_of_pack(args, weights_of_step(args, depth, step), batch, first_column, index);
    }
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      const float value = widens ? LANES_OF(widened[row])[step] : read_real(inputs[row], LEFT_TYPE, step);
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
        sums[row][index] = in_order(sums[row][index] + value * weights[index]);
      }
    }
  }
}

FUNCTION void multiply_taps(const arguments* args, int batch, const position rows[TILE_ROWS],
                            int first_column, bool is_interior, later_weights later,
                            pack sums[TILE_ROWS][OWN_PACKS]) {
  GLOBAL const uchar* starts[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    starts[row] = args->left + (long)rows[row].offset * bytes_of(LEFT_TYPE);
  }
  NO_UNROLL for (int tap_index = 0; tap_index < TAPS; ++tap_index) {
    const position tap = locate_tap(args, tap_index);
    UNROLL_FEATURES for (int feature = 0; feature < FEATURES; feature += RUN) {
      const long offset =
          ((long)tap.offset + left_feature(args, batch * FEATURES_PER_BATCH + feature)) * bytes_of(LEFT_TYPE);
      GLOBAL const uchar* inputs[TILE_ROWS];
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        inputs[row] = is_interior || is_inside(args, rows[row], tap) ? starts[row] + offset : args->zeros;
      }
      multiply_run(args, batch, inputs, first_column, tap_index * FEATURES + feature, &later, sums);
    }
  }
}

FUNCTION void sum_tile(const arguments* args, int batch, const position rows[TILE_ROWS], int first_column,
                       later_weights later, pack sums[TILE_ROWS][OWN_PACKS]) {
  clear_tile(sums);
#if HAS_FEW_FEATURES
  // With an image's few features, testing each tap costs as much as multiplying it.
  bool is_interior = TAPS > 1;
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    is_interior &= is_inside(args, rows[row], locate_tap(args, 0)) &
                   is_inside(args, rows[row], locate_tap(args, TAPS - 1));
  }
  if (is_interior) {
    multiply_taps(args, batch, rows, first_column, true, later, sums);
    return;
  }
#endif
  multiply_taps(args, batch, rows, first_column, false, later, sums);
}
