// Pooling or depthwise convolution of a stored tensor.

#define TILES_X ((OUTPUT_X + PIXELS - 1) / PIXELS)
#define FEATURE_PACKS ((FEATURES + LANES - 1) / LANES)

KERNEL void sliding_window(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  uint item = (uint)IN_ORDER(GROUP_INDEX) * GROUP_SIZE + LOCAL_INDEX;
  if (item >= (uint)args->items) return;
  // Neighbouring work-items follow the input's order in memory.
  int feature = FEATURES_INNERMOST ? take_digit(&item, FEATURE_PACKS) * LANES : 0;
  const int x = take_digit(&item, TILES_X) * PIXELS;
  const int y = take_digit(&item, OUTPUT_Y);
  const int z = take_digit(&item, OUTPUT_Z);
  if (!FEATURES_INNERMOST) feature = take_digit(&item, FEATURE_PACKS) * LANES;
  const window_input source = {(int)item, feature};
  slide(args, source, source.image, z, y, x, feature);
}
