// The sums of a CPU device's tile, of bytes. The weights lie in words of four features, and `columns` count
// those. Features are read in runs of RUN, a whole number of words, that lie together if LEFT_IN_WORDS.

#if LANES == 16 && defined(__AVX512BW__)
#define MULTIPLY_PAIRS __builtin_ia32_pmaddwd512
#elif LANES == 8 && defined(__AVX2__)
#define MULTIPLY_PAIRS __builtin_ia32_pmaddwd256
#elif LANES == 4 && defined(__SSE2__)
#define MULTIPLY_PAIRS __builtin_ia32_pmaddwd128
#endif

#ifdef MULTIPLY_PAIRS
typedef short signed_pairs __attribute__((vector_size(LANES * 4)));
typedef ushort unsigned_pairs __attribute__((vector_size(LANES * 4)));

// The even or the odd bytes of each word, in 16 bits.
FUNCTION signed_pairs pairs_of(sum_pack words, int parity, int type) {
  const unsigned_pairs high = __builtin_astype(words, unsigned_pairs) << (ushort)(8 - 8 * parity);
  return type == TYPE_I8 ? (signed_pairs)high >> 8 : (signed_pairs)(high >> 8);
}
#endif

FUNCTION sum_pack bytes_at(sum_pack words, int index, int type) {
  return type == TYPE_I8 ? words << (24 - 8 * index) >> 24 : words >> 8 * index & 0xff;
}

FUNCTION sum_pack add_dots(sum_pack left, sum_pack right, sum_pack sums) {
#if HAS_VNNI && !REFUSES_ASSEMBLY && LANES == 16 && defined(MULTIPLY_PAIRS)
  // The driver may know less of the processor than the host does, and would refuse the built-in function.
  if (LEFT_TYPE != RIGHT_TYPE) {
    __asm__("vpdpbusd %2, %1, %0"
            : "+v"(sums)
            : "v"(LEFT_TYPE == TYPE_U8 ? left : right), "v"(LEFT_TYPE == TYPE_U8 ? right : left));
    return sums;
  }
#endif
#ifdef MULTIPLY_PAIRS
  UNROLL for (int parity = 0; parity < 2; ++parity) {
    sums += __builtin_astype(
        MULTIPLY_PAIRS(pairs_of(left, parity, LEFT_TYPE), pairs_of(right, parity, RIGHT_TYPE)), sum_pack);
  }
#else
  UNROLL for (int index = 0; index < 4; ++index) sums +=
      bytes_at(left, index, LEFT_TYPE) * bytes_at(right, index, RIGHT_TYPE);
#endif
  return sums;
}

// Zeros past the last feature, where the weights may be anything.
FUNCTION int word_at(const arguments* args, GLOBAL const uchar* run, int batch, int feature, int step) {
  if (LEFT_IN_WORDS) return ((GLOBAL const int*)run)[step / 4];
  const int first = batch * FEATURES_PER_BATCH + feature;
  uint word = 0;
  UNROLL for (int index = 0; index < 4; ++index) {
    if (feature + index < FEATURES)
      word |= (uint)run[left_feature(args, first + index) - left_feature(args, first)] << 8 * index;
  }
  return word;
}

FUNCTION void load_step(const arguments* args, int batch, int first_column, int run_depth, int step,
                        sum_pack weights[OWN_PACKS]) {
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    weights[index] =
        weights_of_pack(args, weights_of_step(args, run_depth, step), batch, first_column, index);
  }
}

FUNCTION void add_row(int word, const sum_pack weights[OWN_PACKS], sum_pack sums[OWN_PACKS]) {
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[index] =
      in_order(add_dots(word, weights[index], sums[index]));
}

#if GATHERS_WINDOWS

// An image's few features fill one word for each tap, but lie in planes. So a tile first gathers its windows,
// a line of up to eight taps at a time.
#define WINDOW_LINES (TAPS / WINDOW_X)
typedef uchar8 unaligned_line __attribute__((aligned(1)));

FUNCTION void gather_line(const arguments* args, int batch, position row, int line, uint8* words) {
  const position first = locate_tap(args, line * WINDOW_X);
  GLOBAL const uchar* start = args->left + (row.offset + first.offset);
  const int plane = batch * FEATURES_PER_BATCH;
  if (INPUT_PITCH_X == 1 && DILATION_X == 1 && is_inside(args, row, first) && row.x + 8 <= INPUT_X) {
    uint8 whole = 0;
    UNROLL for (int feature = 0; feature < FEATURES; ++feature) {
      const uchar8 bytes = *(GLOBAL const unaligned_line*)(start + left_feature(args, plane + feature));
      whole |= __builtin_convertvector(bytes, uint8) << 8 * feature;
    }
    *words = whole;
    return;
  }
  NO_UNROLL for (int x = 0; x < WINDOW_X; ++x) {
    const position tap = locate_tap(args, line * WINDOW_X + x);
    GLOBAL const uchar* run = args->left + (row.offset + tap.offset + left_feature(args, plane));
    ((uint*)words)[x] =
        is_inside(args, row, tap) ? word_at(args, run, batch, 0, 0) : PAD_WORD >> 8 * (4 - FEATURES);
  }
}

FUNCTION void sum_tile(const arguments* args, int batch, const position rows[TILE_ROWS], int first_column,
                       later_weights later, sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  uint8 windows[WINDOW_LINES][TILE_ROWS];
  NO_UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLL for (int line = 0; line < WINDOW_LINES; ++line)
        gather_line(args, batch, rows[row], line, &windows[line][row]);
  }
  clear_tile(sums);
  NO_UNROLL for (int line = 0; line < WINDOW_LINES; ++line) {
    UNROLL for (int x = 0; x < WINDOW_X; ++x) {
      sum_pack weights[OWN_PACKS];
      load_step(args, batch, first_column, (line * WINDOW_X + x) * FEATURES, 0, weights);
      UNROLL for (int row = 0; row < TILE_ROWS; ++row)
          add_row(((const int*)windows[line])[8 * row + x], weights, sums[row]);
    }
  }
}

#else

// `sum_tile` reads zeros outside the input, so this adds what the padding holds beyond those.
FUNCTION void add_padding(const arguments* args, int batch, const position rows[TILE_ROWS], int first_column,
                          sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  NO_UNROLL for (int tap = 0; tap < TAPS; ++tap) {
    bool is_reached = false;
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) is_reached |=
        !is_inside(args, rows[row], locate_tap(args, tap));
    if (!is_reached) continue;
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      sum_pack of_tap = 0;
      for (int feature = 0; feature < FEATURES; feature += 4) {
        const uint word = PAD_WORD >> 8 * max(feature + 4 - FEATURES, 0);
        of_tap = add_dots((int)word,
                          weights_of_pack(args, weights_of_step(args, tap * FEATURES + feature, 0), batch,
                                          first_column, index),
                          of_tap);
      }
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        if (!is_inside(args, rows[row], locate_tap(args, tap))) sums[row][index] += of_tap;
      }
    }
  }
}

FUNCTION void sum_tile(const arguments* args, int batch, const position rows[TILE_ROWS], int first_column,
                       later_weights later, sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  clear_tile(sums);
  NO_UNROLL for (int tap_index = 0; tap_index < TAPS; ++tap_index) {
    const position tap = locate_tap(args, tap_index);
    GLOBAL const uchar* starts[TILE_ROWS];
    UNROLL for (int row = 0; row < TILE_ROWS; ++row) starts[row] =
        args->left + (rows[row].offset + tap.offset);
    UNROLL_FEATURES for (int feature = 0; feature < FEATURES; feature += RUN) {
      const long offset = left_feature(args, batch * FEATURES_PER_BATCH + feature);
      GLOBAL const uchar* inputs[TILE_ROWS];
      UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
        const bool reads_zeros = LEFT_IN_WORDS && !is_inside(args, rows[row], tap);
        inputs[row] = reads_zeros ? args->zeros : starts[row] + offset;
      }
      UNROLL for (int step = 0; step < RUN; step += 4) {
        request_more(&later);
        sum_pack weights[OWN_PACKS];
        load_step(args, batch, first_column, tap_index * FEATURES + feature, step, weights);
        UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
          const bool is_read = LEFT_IN_WORDS || is_inside(args, rows[row], tap);
          add_row(is_read ? word_at(args, inputs[row], batch, feature, step) : 0, weights, sums[row]);
        }
      }
    }
  }
  if (PAD_WORD != 0) add_padding(args, batch, rows, first_column, sums);
}

#endif
