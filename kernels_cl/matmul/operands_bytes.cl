// Reads a chunk of the depth from a product's operands in i8 or u8. They lie in aligned runs of LEFT_RUN and
// RIGHT_RUN: 16, 4 or 1. Past the depth the right one is 0, so the left one may be anything.

#define COPIES_LEFT (LEFT_RUN == CHUNK_DEPTH)
#define COPIES_RIGHT (RIGHT_RUN == CHUNK_DEPTH)

// A word or a byte; as much of `otherwise` if it does not exist.
FUNCTION uint read_bytes(GLOBAL const uchar* address, int count, bool exists, uint otherwise) {
  if (!exists) return count == 4 ? otherwise : otherwise & 0xffu;
  return count == 4 ? *(GLOBAL const uint*)address : *address;
}

FUNCTION uint4 chunk_of(uint first, uint second, uint third, uint fourth) {
  const uint4 chunk = {first, second, third, fourth};
  return chunk;
}

FUNCTION uint4 left_chunk(const arguments* args, tile own, position row, int depth) {
  uint words[4] = {0, 0, 0, 0};
  UNROLL for (int first = 0; first < CHUNK_DEPTH; first += LEFT_RUN) {
    const position tap = locate_depth(args, own, depth + first);
    const bool exists = has_depth(args, depth + first) && is_inside(args, row, tap);
    if (COPIES_LEFT) {
      return exists ? read_chunk(left_address(args, row, tap), true)
                    : chunk_of(PAD_WORD, PAD_WORD, PAD_WORD, PAD_WORD);
    }
    words[first / 4] |= read_bytes(left_address(args, row, tap), LEFT_RUN, exists, PAD_WORD) << first % 4 * 8;
  }
  return chunk_of(words[0], words[1], words[2], words[3]);
}

FUNCTION uint4 right_chunk(const arguments* args, int column, int depth) {
  if (COPIES_RIGHT) return read_chunk(right_address(args, column, depth), has_depth(args, depth));
  uint words[4] = {0, 0, 0, 0};
  UNROLL for (int first = 0; first < CHUNK_DEPTH; first += RIGHT_RUN) {
    words[first / 4] |=
        read_bytes(right_address(args, column, depth + first), RIGHT_RUN, has_depth(args, depth + first), 0)
        << first % 4 * 8;
  }
  return chunk_of(words[0], words[1], words[2], words[3]);
}
