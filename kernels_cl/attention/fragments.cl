// What attention's products on NVIDIA's two matrix units have in common. The instructions' depth is 16.

#define QUERY_TILE (GROUP_SIZE / 32 * 16)
#define KEY_PACKS (KEY_TILE / 32)
#define STEPS ((DEPTH + 15) / 16)
#define VALUE_STEPS ((VALUE_DEPTH + 15) / 16)

// The left operand for one step over the keys.
FUNCTION void round_weights(pack weights[2][KEY_PACKS], int step, uint left[4]) {
  UNROLL for (int index = 0; index < 4; ++index) {
    const float* pair = &FRAGMENT_SUM(weights, 0, step * 2 + index / 2, index % 2 * 2);
    left[index] = pair_of(pair[0], pair[1], OPERAND_TYPE);
  }
}
