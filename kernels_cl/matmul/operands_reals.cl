// Reads a pack of the depth from a product's operands of any stored type, and for matrix units rounds it to a
// chunk of halves. LEFT_RUN and RIGHT_RUN are at least LANES if a pack is an aligned vector.

// Whether a chunk lies in memory as it is wanted.
#define COPIES_LEFT (LEFT_RUN == LANES && LEFT_TYPE == OPERAND_TYPE)
#define COPIES_RIGHT (RIGHT_RUN == LANES && RIGHT_TYPE == OPERAND_TYPE && !RIGHT_IS_ENCODED)

FUNCTION pack left_pack(const arguments* args, tile own, position row, int depth) {
  pack values = splat(0.0f);
  UNROLL_GATHER for (int first = 0; first < LANES; first += LEFT_RUN) {
    const position tap = locate_depth(args, own, depth + first);
    if (!has_depth(args, depth + first) || !is_inside(args, row, tap)) continue;
    if (LEFT_RUN >= LANES) return load_run(left_address(args, row, tap), LEFT_TYPE, 0);
    AT(values, first) = read_real(left_address(args, row, tap), LEFT_TYPE, 0);
  }
  return values;
}

FUNCTION pack right_pack(const arguments* args, int column, int depth) {
  pack values = splat(0.0f);
  UNROLL for (int first = 0; first < LANES; first += RIGHT_RUN) {
    if (!has_depth(args, depth + first)) continue;
#if RIGHT_IS_ENCODED
    GLOBAL const uchar* record = args->right + (uint)column / (8 / right_encoding.bits);
    if (RIGHT_RUN >= LANES) return decode_run(record, right_encoding, depth);
    AT(values, first) = decode_one(record, right_encoding, depth + first);
#else
    if (RIGHT_RUN >= LANES) return load_run(right_address(args, column, depth), RIGHT_TYPE, 0);
    AT(values, first) = read_real(right_address(args, column, depth + first), RIGHT_TYPE, 0);
#endif
  }
  return values;
}

#if LANES == CHUNK_DEPTH
FUNCTION uint4 left_chunk(const arguments* args, tile own, position row, int depth) {
  if (!COPIES_LEFT) {
    const pack values = left_pack(args, own, row, depth);
    check_left(values, LANES);
    return as_halves(values);
  }
  const position tap = locate_depth(args, own, depth);
  return read_chunk(left_address(args, row, tap), has_depth(args, depth) && is_inside(args, row, tap));
}

FUNCTION uint4 right_chunk(const arguments* args, int column, int depth) {
  if (!COPIES_RIGHT) {
    const pack values = right_pack(args, column, depth);
    check_right(values, LANES);
    return as_halves(values);
  }
  return read_chunk(right_address(args, column, depth), has_depth(args, depth));
}
#endif
