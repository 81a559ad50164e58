// Attention's products by mma.sync. Lines are one chunk longer than their depth, which spreads ldmatrix over
// the banks.

#define ALIGNMENT 16
#define OWN_SUMS (VALUE_STEPS * 4)
#define WARPS_ARE_FREE true
#define share_copies()

FUNCTION uint chunk_place(uint line, uint chunk, int lines) {
  return line * LINE_BYTES + chunk * 16;
}

FUNCTION void multiply_keys(uint queries, uint keys, pack scores[2][KEY_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int index = 0; index < 2 * KEY_PACKS; ++index) scores[index % 2][index / 2] = splat(0.0f);
  UNROLL for (int step = 0; step < STEPS; ++step) {
    uint left[4];
    load_matrices(left,
                  queries + chunk_place(LOCAL_INDEX / 32 * 16 + lane % 16, step * 2 + lane / 16, QUERY_TILE));
    UNROLL for (int block = 0; block < KEY_TILE / 8; block += 2) {
      uint right[4];
      load_matrices(
          right, keys + chunk_place(block * 8 + lane / 16 * 8 + lane % 8, step * 2 + lane / 8 % 2, KEY_TILE));
      UNROLL for (int next = 0; next < 2; ++next) {
        multiply_fragments(&FRAGMENT_SUM(scores, 0, block + next, 0),
                           &FRAGMENT_SUM(scores, 0, block + next, 2), left, right[next * 2],
                           right[next * 2 + 1]);
      }
    }
  }
}

FUNCTION void multiply_values(pack weights[2][KEY_PACKS], uint values, float sums[2][OWN_SUMS]) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int step = 0; step < KEY_TILE / 16; ++step) {
    uint left[4];
    round_weights(weights, step, left);
    UNROLL for (int depth = 0; depth < VALUE_STEPS; ++depth) {
      uint right[4];
      load_transposed_matrices(right,
                               values + chunk_place(step * 16 + lane % 16, depth * 2 + lane / 16, KEY_TILE));
      UNROLL for (int next = 0; next < 2; ++next) {
        multiply_fragments(&sums[0][depth * 4 + next * 2], &sums[1][depth * 4 + next * 2], left,
                           right[next * 2], right[next * 2 + 1]);
      }
    }
  }
}
