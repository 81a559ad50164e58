// Products of f32 on Hopper's matrix units. Each operand is the exact sum of three slices in bf16, and of the
// nine products of slices the six largest are taken; the rest lie below f32's rounding. The left slices stay
// in registers, and the right ones pass through local memory.
//
// The units round their sums towards zero. So they sum only one iteration at a time, from the smallest
// products up, and ordinary additions do the rest.

#define SLICES 3
#define STEPS (TILE_DEPTH / 16)
#define LINE_BYTES (TILE_DEPTH * 2)
#define SLICE_BYTES (TILE_COLUMNS * LINE_BYTES)
#define STAGE_BYTES (SLICES * SLICE_BYTES)
#define SWIZZLE_BYTES 512
#define PACKS_IN_LINE (TILE_DEPTH / LANES)
#define LINES_PER_PASS (GROUP_SIZE / PACKS_IN_LINE)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)
// It lifts the last bit of a subnormal f32 into the range of bf16.
#define OPERAND_SCALE 0x1p16f

// Gives each slice as two pairs of halves.
FUNCTION void cut_slices(pack values, uint slices[SLICES][2]) {
  UNROLL for (int pair = 0; pair < 2; ++pair) {
    float low = AT(values, 2 * pair) * OPERAND_SCALE;
    float high = AT(values, 2 * pair + 1) * OPERAND_SCALE;
    UNROLL for (int slice = 0; slice < SLICES; ++slice) {
      slices[slice][pair] = pair_of_bfloats(low, high);
      low -= half_in_pair(slices[slice][pair], 0, TYPE_BF16);
      high -= half_in_pair(slices[slice][pair], 1, TYPE_BF16);
    }
  }
}

// The instruction wants a lane's two pairs half a step apart. A lane loads four neighbours instead, and the
// right operand's lines are shuffled to match: its first pairs make one chunk, and its second pairs the next.
FUNCTION uint own_chunk_offset() {
  const uint line = LOCAL_INDEX / 32 * 4 + LOCAL_INDEX % 8 / 2;
  const uint chunk = LOCAL_INDEX % 2 * 2 + LOCAL_INDEX / 8 % 2;
  return line * LINE_BYTES + ((chunk ^ (line / 2 % 4)) << 4);
}

// A work-item's share of the operands, on its way from global memory.
typedef struct {
  position rows[OWN_ROWS];
  int columns[RIGHT_PASSES];
  pack left[OWN_ROWS][STEPS];
  pack right[RIGHT_PASSES];
} loader;

FUNCTION void load_left(const arguments* args, tile own, int iteration, loader* source) {
  UNROLL for (int step = 0; step < STEPS; ++step) {
    const int depth = own.depth + iteration * TILE_DEPTH + step * 16 + LOCAL_INDEX % 4 * LANES;
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      source->left[row][step] = left_pack(args, own, source->rows[row], depth);
    }
  }
}

FUNCTION void load_right(const arguments* args, tile own, int iteration, loader* source) {
  const int depth = own.depth + iteration * TILE_DEPTH + LOCAL_INDEX % PACKS_IN_LINE * LANES;
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    source->right[pass] = right_pack(args, source->columns[pass], depth);
  }
}

FUNCTION void stage_right(int iteration, uint stages, const loader* source) {
  const uint own_chunk = stages + iteration % 2 * STAGE_BYTES + own_chunk_offset();
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    uint slices[SLICES][2];
    cut_slices(source->right[pass], slices);
    UNROLL for (int slice = 0; slice < SLICES; ++slice) {
      store_matrices(own_chunk + slice * SLICE_BYTES + pass * LINES_PER_PASS * LINE_BYTES, slices[slice][0],
                     slices[slice][1]);
    }
  }
  share_local_stores();
}

FUNCTION void load_and_stage(const arguments* args, tile own, int iteration, uint stages, loader* source) {
  load_right(args, own, iteration, source);
  load_left(args, own, iteration, source);
  stage_right(iteration, stages, source);
}

#define MULTIPLY_SLICES(terms, upper, lower, right, adds)           \
  asm volatile(SM90A "wgmma.mma_async.sync.aligned." WGMMA_FORM ";" \
               : WGMMA_SUMS(terms, 0)                               \
               : "r"((upper)[0]), "r"((lower)[0]), "r"((upper)[1]), "r"((lower)[1]), "l"(right), "n"(adds))

FUNCTION void start_terms(uint left[OWN_ROWS][STEPS][SLICES][2], uint stage,
                          pack terms[OWN_ROWS][OWN_PACKS]) {
  const ulong first_right = describe(stage, LINE_BYTES);
  pin(terms);
  begin_products();
  UNROLL for (int order = SLICES - 1; order >= 0; --order) {
    UNROLL for (int slice = 0; slice <= order; ++slice) {
      UNROLL for (int step = 0; step < STEPS; ++step) {
        const ulong right = first_right + (order - slice) * (SLICE_BYTES / 16) + step * 2;
        if (order == SLICES - 1 && slice == 0 && step == 0) {
          MULTIPLY_SLICES(terms, left[0][step][slice], left[1][step][slice], right, 0);
        } else {
          MULTIPLY_SLICES(terms, left[0][step][slice], left[1][step][slice], right, 1);
        }
      }
    }
  }
  commit_products();
}

FUNCTION void cut_left(const loader* source, uint left[OWN_ROWS][STEPS][SLICES][2]) {
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int step = 0; step < STEPS; ++step) {
      cut_slices(source->left[row][step], left[row][step]);
      UNROLL for (int slice = 0; slice < SLICES; ++slice) {
        asm volatile("" : "+r"(left[row][step][slice][0]), "+r"(left[row][step][slice][1]));
      }
    }
  }
}

FUNCTION void add_terms(pack terms[OWN_ROWS][OWN_PACKS], pack sums[OWN_ROWS][OWN_PACKS]) {
  AWAIT_PRODUCTS(0);
  pin(terms);
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      EACH_LANE LANE(sums[row][index]) =
          fma(LANE(terms[row][index]), 1 / (OPERAND_SCALE * OPERAND_SCALE), LANE(sums[row][index]));
    }
  }
}

FUNCTION void multiply(const arguments* args, tile own, LOCAL uint4* scratch,
                       pack sums[OWN_ROWS][OWN_PACKS]) {
  const uint stages = (LOCAL_ADDRESS(scratch) + SWIZZLE_BYTES - 1) & ~(SWIZZLE_BYTES - 1u);
  loader source;
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) source.rows[row] = locate_tile_row(args, own, own_row(row));
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    source.columns[pass] =
        locate_tile_column(args, own, column_in_line(LOCAL_INDEX / PACKS_IN_LINE + pass * LINES_PER_PASS));
  }
  if (LOADS_AHEAD) {
    load_and_stage(args, own, 0, stages, &source);
    if (ITERATIONS > 1) load_right(args, own, 1, &source);
  }

  pack terms[OWN_ROWS][OWN_PACKS];
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) terms[row][index] = splat(0.0f);
  }
  // Two stages alternate, so one barrier an iteration is enough. Without loads ahead it compiles sooner.
  NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    if (!LOADS_AHEAD) load_and_stage(args, own, iteration, stages, &source);
    BARRIER();
    uint left[OWN_ROWS][STEPS][SLICES][2];
    cut_left(&source, left);
    start_terms(left, stages + iteration % 2 * STAGE_BYTES, terms);
    if (LOADS_AHEAD && iteration + 1 < ITERATIONS) {
      load_left(args, own, iteration + 1, &source);
      stage_right(iteration + 1, stages, &source);
      if (iteration + 2 < ITERATIONS) load_right(args, own, iteration + 2, &source);
    }
    add_terms(terms, sums);
  }
  mend_sums(args, own, sums);
}
