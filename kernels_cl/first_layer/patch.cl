// A tile is a block of outputs in one slice of an image or a video. Its *patch* is the input under their
// windows.

#define TILE_X 16
#define TILE_Y (TILE_ROWS / TILE_X)
#define TILES_X ((OUTPUT_X + TILE_X - 1) / TILE_X)
#define TILES_Y ((OUTPUT_Y + TILE_Y - 1) / TILE_Y)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define PATCH_X ((TILE_X - 1) * STRIDE_X + (WINDOW_X - 1) * DILATION_X + 1)
#define PATCH_Y ((TILE_Y - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1)
// A patch has a slice for each tap along z.
#define PATCH_PIXELS (WINDOW_Z * PATCH_Y * PATCH_X)
#define OWN_PIXELS ((PATCH_PIXELS + GROUP_SIZE - 1) / GROUP_SIZE)

typedef struct {
  int image, z, y, x;  // Of its first output.
} patch_place;

FUNCTION patch_place find_patch(const arguments* args, uint tile) {
  const uint slice = tile / (TILES_X * TILES_Y);
  const patch_place place = {(int)(slice / OUTPUT_Z), (int)(slice % OUTPUT_Z),
                             (int)(tile / TILES_X % TILES_Y * TILE_Y), (int)(tile % TILES_X * TILE_X)};
  return place;
}

// Floats are padded with zeros.
FUNCTION uint bits_of_feature(const arguments* args, int pixel, int feature, bool exists) {
  if (!exists || feature >= FEATURES) return PAD_WORD & 0xffu;
  const int place = pixel + left_feature(args, feature);
  if (LEFT_TYPE == TYPE_F32) return ((GLOBAL const uint*)args->left)[place];
  return is_half(LEFT_TYPE) ? ((GLOBAL const ushort*)args->left)[place] : args->left[place];
}

// This work-item's share of a patch. It stays as it is stored, since a conversion would wait for the loads.
FUNCTION void fetch_patch(const arguments* args, patch_place place, uint pixels[OWN_PIXELS][4]) {
  UNROLL for (int pass = 0; pass < OWN_PIXELS; ++pass) {
    const uint index = pass * GROUP_SIZE + LOCAL_INDEX;
    const int z = place.z * STRIDE_Z - PAD_Z + (WINDOW_Z > 1 ? index / (PATCH_Y * PATCH_X) * DILATION_Z : 0);
    const int y = place.y * STRIDE_Y - PAD_Y + (WINDOW_Z > 1 ? index / PATCH_X % PATCH_Y : index / PATCH_X);
    const int x = place.x * STRIDE_X - PAD_X + index % PATCH_X;
    const int pixel = place.image * INPUT_PITCH_B + z * INPUT_PITCH_Z + y * INPUT_PITCH_Y + x * INPUT_PITCH_X;
    const bool exists = index < PATCH_PIXELS && (uint)z < INPUT_Z && (uint)y < INPUT_Y && (uint)x < INPUT_X;
    UNROLL for (int feature = 0; feature < 4; ++feature) {
      pixels[pass][feature] = bits_of_feature(args, pixel, feature, exists);
    }
  }
}

FUNCTION float real_of_feature(uint bits) {
  if (LEFT_TYPE == TYPE_F32) return as_float(bits);
  return is_half(LEFT_TYPE) ? half_in_pair(bits, 0, LEFT_TYPE) : level_in_word(bits, 0, LEFT_TYPE);
}
