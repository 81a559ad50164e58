// A tile's lines are the pixels of a *patch*: the part of a convolution's result that the windows of one
// *block* of outputs cover, with their padding.

typedef struct {
  int image, y, x;
} pixel_place;

// Of its first output.
FUNCTION pixel_place find_block(tile own) {
  const uint block = (uint)own.row / TILE_ROWS;
  const pixel_place place = {(int)(block / (BLOCKS_X * BLOCKS_Y)),
                             (int)(block / BLOCKS_X % BLOCKS_Y * BLOCK_Y), (int)(block % BLOCKS_X * BLOCK_X)};
  return place;
}

FUNCTION pixel_place pixel_of_line(tile own, uint line) {
  pixel_place place = find_block(own);
  place.y = place.y * BLOCK_STRIDE_Y - BLOCK_PAD_Y + (int)(line / PATCH_X);
  place.x = place.x * BLOCK_STRIDE_X - BLOCK_PAD_X + (int)(line % PATCH_X);
  return place;
}

// The padding is computed as the nearest pixel, whose input the tile reads anyway.
FUNCTION int row_of_line(const arguments* args, tile own, int line) {
  const pixel_place place = pixel_of_line(own, line);
  return (place.image * IMAGE_Y + min(max(place.y, 0), IMAGE_Y - 1)) * IMAGE_X +
         min(max(place.x, 0), IMAGE_X - 1);
}
