// Decodes records into the weights of a CPU device's tiles: blocks of BLOCK_COLUMNS columns, depth by depth.
// A work-item takes one block, and each lane reads a word of its own record.

#define WORD_CODES (32 / BITS)

FUNCTION void decode_word(const arguments* args, VECTOR(uint) words, pack zero_points, pack scales, int depth,
                          GLOBAL float* weights) {
  UNROLL for (int index = 0; index < WORD_CODES; ++index) {
    const pack codes = VECTOR(convert_float)(VECTOR(as_int)(words >> (index * BITS) & ((1u << BITS) - 1u)));
    if (DEPTH_FILLS_WORDS || depth + index < args->depth)
      VECTOR(vstore)((codes - zero_points) * scales, 0, weights + (long)(depth + index) * BLOCK_COLUMNS);
  }
}

// Columns past the end repeat the last one.
FUNCTION void decode_columns(const arguments* args, int first_column, int block, GLOBAL float* weights) {
  GLOBAL const uchar* records[LANES];
  pack zero_points;
  pack scales;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    records[lane] = record_at(args->codes, codes_encoding, min(first_column + lane, args->columns - 1));
    zero_points[lane] = zero_point_of(records[lane], codes_encoding, block);
    scales[lane] = scale_of(records[lane], codes_encoding, block);
  }
  const int first = block * codes_encoding.block;
  NO_UNROLL for (int depth = first; depth < min(first + codes_encoding.block, args->depth);
                 depth += WORD_CODES) {
    VECTOR(uint) words;
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      words[lane] = ((GLOBAL const uint*)records[lane])[(uint)depth / WORD_CODES];
    }
    decode_word(args, words, zero_points, scales, depth, weights);
  }
}

KERNEL void decode_cpu(PARAMETERS) {
  DECLARE_ARGUMENTS;
  GLOBAL float* weights = (GLOBAL float*)args->weights + (long)GROUP_INDEX * BLOCK_COLUMNS * args->depth;
  NO_UNROLL for (int block = 0; block * codes_encoding.block < args->depth; ++block) {
    NO_UNROLL for (int column = 0; column < BLOCK_COLUMNS; column += LANES) {
      decode_columns(args, GROUP_INDEX * BLOCK_COLUMNS + column, block, weights + column);
    }
  }
}
