// Convolution and matrix product on a CPU device. One work-item keeps TILE_ROWS x OWN_PACKS vectors of sums
// in registers, streams the weights past them and broadcasts the inputs; there are no barriers and no copies.
// Features are read in runs of RUN that lie together, such as one block of b_fs_yx_fsv16.

#define OWN_PACKS (TILE_COLUMNS / LANES)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define LEFT_BYTES (LEFT_TYPE == TYPE_F16 ? 2 : 4)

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
          load(args->right + (long)right_depth(args, depth + step) * (RIGHT_TYPE == TYPE_F16 ? 2 : 4),
               columns[index]);
    }
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      const float value =
          widens ? ((const float*)&widened[row])[step] : read_real(inputs[row], LEFT_TYPE, step);
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] += value * weights[index];
    }
  }
}

KERNEL void matmul_cpu(PARAMETERS) {
  DECLARE_ARGUMENTS;
  // The tiles of a band of rows are visited column by column, so that the band and one column's weights stay
  // in the cache together.
  const uint tiles_per_batch = args->row_tiles * COLUMN_TILES;
  const int batch = IS_BATCHED ? GROUP_INDEX / tiles_per_batch : 0;
  const uint in_batch = GROUP_INDEX - batch * tiles_per_batch;
  const uint band = in_batch / (BAND_TILES * COLUMN_TILES) * BAND_TILES;
  const uint band_tiles = min((uint)BAND_TILES, args->row_tiles - band);
  const uint in_band = in_batch - band * COLUMN_TILES;
  const int first_row = (band + in_band % band_tiles) * TILE_ROWS;
  const int first_column = in_band / band_tiles * TILE_COLUMNS;

  // Rows and packs past the end repeat earlier ones, and are never stored.
  position rows[TILE_ROWS];
  strip columns[OWN_PACKS];
  pack sums[TILE_ROWS][OWN_PACKS];
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    int column = first_column + index * LANES;
    if (COLUMNS % TILE_COLUMNS != 0 && column >= COLUMNS) column = first_column;
    columns[index] = right_strip(args, right_batch(args, batch), batch * COLUMNS_PER_BATCH + column,
                                 RIGHT_HAS_TAIL ? LANES : lanes_left(COLUMNS - column));
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) sums[row][index] = 0.0f;
  }
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    rows[row] = locate_row(args, batch, min(first_row + row, args->rows - 1));
  }

  NO_UNROLL for (int tap_index = 0; tap_index < TAPS; ++tap_index) {
    const position tap = locate_tap(tap_index);
    UNROLL_FEATURES for (int feature = 0; feature < FEATURES; feature += RUN) {
      const int offset = tap.offset + left_feature(args, batch * FEATURES_PER_BATCH + feature);
      GLOBAL const uchar* inputs[TILE_ROWS];
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        inputs[row] = is_inside(rows[row], tap) ? args->left + (long)(rows[row].offset + offset) * LEFT_BYTES
                                                : args->zeros;
      }
      multiply_run(args, inputs, columns, tap_index * FEATURES + feature, sums);
    }
  }

  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const int column = first_column + index * LANES;
    if (COLUMNS % TILE_COLUMNS != 0 && column >= COLUMNS) break;
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
      if (first_row + row >= args->rows) break;
      finish(args,
             fetch(args, batch * ROWS_PER_BATCH + first_row + row, 0, batch * COLUMNS_PER_BATCH + column,
                   lanes_left(COLUMNS - column)),
             sums[row][index]);
    }
  }
}
