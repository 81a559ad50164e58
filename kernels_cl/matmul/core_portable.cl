// Any GPU: tiles pass through local memory, and each work-item sums a PART_ROWS x PART_COLUMNS block. The
// next tile is read into registers while the present one is multiplied. It works in words: a float, or four
// bytes of the depth.

#if INTEGER_SUMS
#define WORD_DEPTH 4

FUNCTION uint4 left_words(const arguments* args, tile own, position row, int depth) {
  return left_chunk(args, own, row, depth);
}
FUNCTION uint4 right_words(const arguments* args, int column, int depth) {
  return right_chunk(args, column, depth);
}
#else
#define WORD_DEPTH 1

FUNCTION uint4 as_words(pack values) {
  const uint4 words = {as_uint(AT(values, 0)), as_uint(AT(values, 1)), as_uint(AT(values, 2)),
                       as_uint(AT(values, 3))};
  return words;
}
FUNCTION uint4 left_words(const arguments* args, tile own, position row, int depth) {
  return as_words(left_pack(args, own, row, depth));
}
FUNCTION uint4 right_words(const arguments* args, int column, int depth) {
  return as_words(right_pack(args, column, depth));
}
FUNCTION float add_dot(uint left, uint right, float sum) {
  return sum + as_float(left) * as_float(right);
}
#endif

#define OWN_ROWS PART_ROWS
#define OWN_PACKS (PART_COLUMNS / LANES)
#define ITEMS_ACROSS (TILE_COLUMNS / PART_COLUMNS)
#define ITEMS_DOWN (TILE_ROWS / PART_ROWS)

// A work-item's block is made of 4 x 4 squares spread over the tile, so that neighbours read neighbours.
FUNCTION int own_row(int index) {
  return (index / 4 * ITEMS_DOWN + LOCAL_INDEX / ITEMS_ACROSS) * 4 + index % 4;
}
FUNCTION int own_column(int index) {
  return (index * ITEMS_ACROSS + LOCAL_INDEX % ITEMS_ACROSS) * 4;
}

// Local tiles are stored depth by depth. The spare elements spread the transposing stores over the banks.
#define LEFT_PITCH (TILE_ROWS + 4)
#define RIGHT_PITCH (TILE_COLUMNS + 4)
#define LINE_WORDS (TILE_DEPTH / WORD_DEPTH)
#define STAGE_WORDS (LINE_WORDS * (LEFT_PITCH + RIGHT_PITCH))

// A work-item fetches four words of the depth from every LINES_PER_PASS-th row and column.
#define LINES_PER_PASS (GROUP_SIZE * 4 / LINE_WORDS)
#define LEFT_PASSES (TILE_ROWS / LINES_PER_PASS)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)

FUNCTION uint word_at(uint4 words, int index) {
  return index == 0 ? words.x : index == 1 ? words.y : index == 2 ? words.z : words.w;
}

FUNCTION void store_transposed(LOCAL uint* first, int pitch, uint4 words) {
  UNROLL for (int index = 0; index < 4; ++index) first[index * pitch] = word_at(words, index);
}

FUNCTION void multiply_stage(LOCAL const uint* left, LOCAL const uint* right,
                             sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL_WORDS for (int word = 0; word < LINE_WORDS; ++word) {
    uint4 columns[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      columns[index] = *(LOCAL const uint4*)(right + word * RIGHT_PITCH + own_column(index));
    }
    UNROLL for (int square = 0; square < OWN_ROWS; square += 4) {
      const uint4 rows = *(LOCAL const uint4*)(left + word * LEFT_PITCH + own_row(square));
      UNROLL for (int row = 0; row < 4; ++row) {
        UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
          sum_pack* own = &sums[square + row][index];
          EACH_LANE LANE(*own) = add_dot(word_at(rows, row), word_at(columns[index], lane), LANE(*own));
        }
      }
    }
  }
}

FUNCTION void multiply(const arguments* args, tile own, LOCAL uint4* scratch,
                       sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  const int line = LOCAL_INDEX / (LINE_WORDS / 4);
  const int word = LOCAL_INDEX % (LINE_WORDS / 4) * 4;
  const int first_depth = own.depth + word * WORD_DEPTH;
  position rows[LEFT_PASSES];
  int columns[RIGHT_PASSES];
  uint4 next_left[LEFT_PASSES];
  uint4 next_right[RIGHT_PASSES];
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    rows[pass] = locate_tile_row(args, own, line + pass * LINES_PER_PASS);
    next_left[pass] = left_words(args, own, rows[pass], first_depth);
  }
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    columns[pass] = locate_tile_column(args, own, line + pass * LINES_PER_PASS);
    next_right[pass] = right_words(args, columns[pass], first_depth);
  }

  // Two stages alternate, so one barrier an iteration is enough.
  NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    LOCAL uint* left = (LOCAL uint*)scratch + iteration % 2 * STAGE_WORDS;
    LOCAL uint* right = left + LINE_WORDS * LEFT_PITCH;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
      store_transposed(left + word * LEFT_PITCH + line + pass * LINES_PER_PASS, LEFT_PITCH, next_left[pass]);
    }
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
      store_transposed(right + word * RIGHT_PITCH + line + pass * LINES_PER_PASS, RIGHT_PITCH,
                       next_right[pass]);
    }
    BARRIER();

    // The last iteration fetches its own tile again, which is cheaper than a branch.
    const int depth = first_depth + min(iteration + 1, ITERATIONS - 1) * TILE_DEPTH;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
      next_left[pass] = left_words(args, own, rows[pass], depth);
    }
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
      next_right[pass] = right_words(args, columns[pass], depth);
    }
    multiply_stage(left, right, sums);
  }
}
