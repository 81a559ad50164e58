// Attention's products by wgmma. Each warpgroup takes 64 queries, and 64 or 128 keys at a time. A tile lies
// in panels of 64 features, each with swizzled lines of 128 bytes. The values' last panel is multiplied
// whole, and its surplus sums ignored.

#define ALIGNMENT 1024
#define VALUE_PANELS ((VALUE_DEPTH + 63) / 64)
#define OWN_SUMS (VALUE_PANELS * 16)
// The four warps must multiply together.
#define WARPS_ARE_FREE false
#define share_copies share_local_stores

FUNCTION uint chunk_place(uint line, uint chunk, int lines) {
  return (chunk / 8 * lines + line) * 128 + (chunk ^ line) % 8 * 16;
}

#define WGMMA(columns) \
  SM90A "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." OPERAND_PTX "." OPERAND_PTX " "
#define FIRST_32                                                                                         \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SECOND_32                                                                                        \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, " \
  "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FOUR(sum, block) sum(block, 0), sum(block, 1), sum(block, 2), sum(block, 3)
#define EIGHT_BLOCKS(sum, first)                                                                            \
  FOUR(sum, first), FOUR(sum, first + 1), FOUR(sum, first + 2), FOUR(sum, first + 3), FOUR(sum, first + 4), \
      FOUR(sum, first + 5), FOUR(sum, first + 6), FOUR(sum, first + 7)
#if KEY_TILE == 64
#define MULTIPLY_KEYS WGMMA(64) "{" FIRST_32 "}, %32, %33, "
#define ALL(score) EIGHT_BLOCKS(score, 0)
#else
#define MULTIPLY_KEYS WGMMA(128) "{" FIRST_32 ", " SECOND_32 "}, %64, %65, "
#define ALL(score) EIGHT_BLOCKS(score, 0), EIGHT_BLOCKS(score, 8)
#endif
#define NEW_SCORE(block, index) "=f"(FRAGMENT_SUM(scores, 0, block, index))
#define SCORE(block, index) "+f"(FRAGMENT_SUM(scores, 0, block, index))
#define SUM(block, index) "+f"(sums[(index) / 2][panel * 16 + (block) * 2 + (index) % 2])

FUNCTION void multiply_keys(uint queries, uint keys, pack scores[2][KEY_PACKS]) {
  const int warpgroup = QUERY_TILE == 64 ? 0 : as_uniform(LOCAL_INDEX / 128);
  const ulong left = describe(queries + warpgroup * 64 * 128, 128);
  const ulong right = describe(keys, 128);
  begin_products();
  asm volatile(MULTIPLY_KEYS "0, 1, 1, 0, 0;" : ALL(NEW_SCORE) : "l"(left), "l"(right));
  UNROLL for (int step = 1; step < STEPS; ++step) {
    asm volatile(MULTIPLY_KEYS "1, 1, 1, 0, 0;"
                 : ALL(SCORE)
                 : "l"(left + chunk_place(0, step * 2, QUERY_TILE) / 16),
                   "l"(right + chunk_place(0, step * 2, KEY_TILE) / 16));
  }
  commit_products();
  AWAIT_PRODUCTS(0);
  asm volatile("" : ALL(SCORE)::"memory");
}

// Keeps the compiler from moving its own use of the sums across the asynchronous instructions.
FUNCTION void pin(float sums[2][OWN_SUMS]) {
  UNROLL for (int panel = 0; panel < VALUE_PANELS; ++panel) asm volatile("" : EIGHT_BLOCKS(SUM, 0)::"memory");
}

FUNCTION void multiply_values(pack weights[2][KEY_PACKS], uint values, float sums[2][OWN_SUMS]) {
  uint left[KEY_TILE / 16][4];
  UNROLL for (int step = 0; step < KEY_TILE / 16; ++step) {
    round_weights(weights, step, left[step]);
    UNROLL for (int index = 0; index < 4; ++index) asm volatile("" : "+r"(left[step][index]));
  }
  pin(sums);
  begin_products();
  UNROLL for (int step = 0; step < KEY_TILE / 16; ++step) {
    UNROLL for (int panel = 0; panel < VALUE_PANELS; ++panel) {
      // The last flag transposes the values.
      asm volatile(WGMMA(64) "{" FIRST_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                   : EIGHT_BLOCKS(SUM, 0)
                   : "r"(left[step][0]), "r"(left[step][1]), "r"(left[step][2]), "r"(left[step][3]),
                     "l"(describe(values, 128) + chunk_place(step * 16, panel * 8, KEY_TILE) / 16));
    }
  }
  commit_products();
  AWAIT_PRODUCTS(0);
  pin(sums);
}
