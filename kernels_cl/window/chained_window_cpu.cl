// A convolution, and the pooling or depthwise convolution of its result, on a CPU device. A work-item takes
// OWN_PACKS packs of features down a band of the image, and makes each line just before the window needs it.
// So the tensor between the two never leaves the core's cache.

#define COLUMN_TILES ((FEATURES + TILE_COLUMNS - 1) / TILE_COLUMNS)

FUNCTION void pad_line(LOCAL pack* line, int first, int end) {
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    for (int x = first; x < end; ++x) line[index * LINE_LENGTH + x] = splat(PADDING);
  }
}

FUNCTION void fill_line(const arguments* args, int image, int y, int first_feature, LOCAL pack* line) {
  if ((uint)y >= INPUT_Y) {
    pad_line(line, 0, LINE_LENGTH);
    return;
  }
  pad_line(line, 0, PAD_X);
  produce_line(args, image, y, first_feature, line + PAD_X);
  pad_line(line, PAD_X + INPUT_X, LINE_LENGTH);
}

WORK_ITEM void compute_band(const arguments* given, uint item, LOCAL pack* RESTRICT ring) {
  OWN_ARGUMENTS(given);
  const int first_feature = take_digit(&item, COLUMN_TILES) * TILE_COLUMNS;
  const int band = take_digit(&item, args->bands);
  const int image = item;

  int next_line = -PAD_Y;
  NO_UNROLL for (int y = band * args->band_height; y < min((band + 1) * args->band_height, OUTPUT_Y); ++y) {
    const int top = y * STRIDE_Y - PAD_Y;
    NO_UNROLL for (next_line = max(next_line, top); next_line < top + WINDOW_Y; ++next_line) {
      fill_line(args, image, next_line, first_feature, ring + start_of_line(next_line));
    }
    NO_UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      const int feature = first_feature + index * LANES;
      if (FEATURES % TILE_COLUMNS != 0 && feature >= FEATURES) break;
      NO_UNROLL for (int x = 0; x < OUTPUT_X; x += PIXELS) {
        slide(args, ring + index * LINE_LENGTH, image, 0, y, x, feature);
      }
    }
  }
}

KERNEL void chained_window(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL pack ring[WINDOW_Y * OWN_PACKS * LINE_LENGTH];
  compute_band(args, GROUP_INDEX, ring);
}
