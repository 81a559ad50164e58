// NVIDIA's matrix cores take tiles of halves or bytes from a ring of STAGES stages in local memory. A line (a
// row of the left matrix or a column of the right one) is TILE_DEPTH elements in chunks of 16 bytes, swizzled
// as wgmma expects, which also frees ldmatrix of bank conflicts.

#define CHUNKS (TILE_DEPTH / CHUNK_DEPTH)
#define ELEMENT_BYTES (16 / CHUNK_DEPTH)
#define LINE_BYTES (CHUNKS * 16)
// Patches of an image have buffers of their own.
#if PATCHES
#define LEFT_BYTES 0
#else
#define LEFT_BYTES (TILE_ROWS * LINE_BYTES)
#endif
#define STAGE_BYTES (LEFT_BYTES + SUMMED_COLUMNS * LINE_BYTES)
// The swizzle repeats at this period, to which the stages are aligned.
#define SWIZZLE_BYTES 1024

FUNCTION uint chunk_offset(uint line, uint chunk) {
  return line * LINE_BYTES + ((chunk ^ (line / (8 / CHUNKS) % CHUNKS)) << 4);
}

// A deeper matrix of so many lines lies in several such *panels*.
FUNCTION uint chunk_in_panels(int lines, uint line, uint chunk) {
  return chunk / CHUNKS * lines * LINE_BYTES + chunk_offset(line, chunk % CHUNKS);
}

// A local address.
FUNCTION uint ring_in(LOCAL uint4* scratch) {
  return (LOCAL_ADDRESS(scratch) + SWIZZLE_BYTES - 1) & ~(SWIZZLE_BYTES - 1u);
}

// Stages go by their offsets in the ring. A remainder would take a lone warp as long as its products.
FUNCTION uint stage_after(uint stage) {
  return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
}
