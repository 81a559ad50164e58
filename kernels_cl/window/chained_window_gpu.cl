// A convolution, and the pooling or depthwise convolution of its result, on a GPU. A work-group computes a
// patch of TILE_COLUMNS features as any tile of a product, and slides the window over it. So the tensor
// between the two never leaves local memory, and neighbouring work-groups both compute the pixels that they
// share.

KERNEL void chained_window(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const tile own = find_tile(args, IN_ORDER(GROUP_INDEX));
  produce_patch(args, own, PADDING, scratch);

  const pixel_place block = find_block(own);
  const pixel_place corner = pixel_of_line(own, 0);
  NO_UNROLL for (uint index = LOCAL_INDEX; index < PATCH_PACKS * BLOCK_Y * BLOCK_X / PIXELS;
                 index += GROUP_SIZE) {
    uint item = index;
    const int own_pack = take_digit(&item, PATCH_PACKS);
    const int feature = own.column + own_pack * LANES;
    const int y = block.y + take_digit(&item, BLOCK_Y);
    const int x = block.x + item * PIXELS;
    const window_input source = {scratch, own_pack - corner.y * PATCH_PITCH - corner.x * PATCH_PACKS};
    if (feature < FEATURES && y < OUTPUT_Y && x < OUTPUT_X)
      slide(args, source, block.image, 0, y, x, feature);
  }
}
