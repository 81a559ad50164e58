// A patch in local memory. Each pack is one chunk of eight halves or four floats, and is rounded as if the
// tensor were stored. PATCH_PITCH has a gap that spreads neighbouring outputs' lines over the banks.

#define PATCH_PACKS (TILE_COLUMNS / LANES)

#if LANES == 8
FUNCTION uint word_of_patch(pack values, int word) {
  return pair_of(AT(values, 2 * word), AT(values, 2 * word + 1), PRODUCED_TYPE);
}
FUNCTION float lane_of_patch(const uint words[4], int lane) {
  return half_in_pair(words[lane / 2], lane % 2, PRODUCED_TYPE);
}
#else
FUNCTION uint word_of_patch(pack values, int word) {
  return as_uint(as_stored(AT(values, word)));
}
FUNCTION float lane_of_patch(const uint words[4], int lane) {
  return as_float(words[lane]);
}
#endif

FUNCTION uint4 chunk_of_patch(pack values, bool is_in_image, float padding) {
  uint words[4];
  UNROLL for (int word = 0; word < 4; ++word) {
    // Worked out first, so that the choice needs no branch.
    const uint own = word_of_patch(values, word);
    words[word] = is_in_image ? own : word_of_patch(splat(padding), 0);
  }
  const uint4 chunk = {words[0], words[1], words[2], words[3]};
  return chunk;
}

FUNCTION pack pack_of_patch(uint4 chunk) {
  const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  pack values;
  EACH_LANE LANE(values) = lane_of_patch(words, lane);
  return values;
}

// It takes the place of the tile's stages.
FUNCTION void produce_patch(const arguments* args, tile own, float padding, LOCAL uint4* patch) {
  sum_pack sums[OWN_ROWS][OWN_PACKS];
  sum_tile(args, own, patch, sums);
  BARRIER();
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    if (!COLUMNS_FILL_TILES && own.column + own_column(index) >= COLUMNS) break;
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      const uint line = own_row(row);
      const pack_place place = place_of_pack(args, own, row, index);
      const pack values =
          finish(args, fetch(args, place.row, 0, place.column, place.count), sums[row][index]);
      check_produced(values, place.count);
      const pixel_place pixel = pixel_of_line(own, line);
      const uint4 chunk =
          chunk_of_patch(values, ((uint)pixel.y < IMAGE_Y) & ((uint)pixel.x < IMAGE_X), padding);
      if (line < PATCH_X * PATCH_Y)
        patch[line / PATCH_X * PATCH_PITCH + line % PATCH_X * PATCH_PACKS + own_column(index) / LANES] =
            chunk;
    }
  }
  BARRIER();
}
