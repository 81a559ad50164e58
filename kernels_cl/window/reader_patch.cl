// A window's input is a patch. It holds its padding, so no read needs a test.

typedef struct {
  LOCAL const uint4* patch;
  int origin;  // Where the image's first pixel would have this pack.
} window_input;

FUNCTION pack input_at(const arguments* args, window_input source, int z, int y, int x) {
  return pack_of_patch(source.patch[source.origin + y * PATCH_PITCH + x * PATCH_PACKS]);
}
