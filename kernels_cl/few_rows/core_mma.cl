// NVIDIA's matrix instruction, with 16 lines of weights as its left operand and eight rows as its right one.
// A sum does not care for the order of its terms, so each work-item's chunks serve as its fragments just as
// they are. A piece of the left operand is eight halves, and the team's sums are one part.

#define PIECE 8
#define TEAM_PARTS 1
#define OWN_PART 0
#define OWN_SUMS ((ROWS + 7) / 8 * 2)
#define row_of_sum(sum) ((sum) / 2 * 8 + LOCAL_INDEX % 4 * 2 + (sum) % 2)
#define READ_ROWS 8
#define row_of_read(read) ((read) * 8 + LOCAL_INDEX % 32 / 4)

// A code becomes a half by taking the place of the last digits of 1024, or of the whole digits of 64. One
// instruction does so for two codes that lie 16 bits apart.
FUNCTION uint pair_of_weights(const chunk* from, int piece, int pair) {
#if IS_ENCODED
  const uint word = from->words[WEIGHT_BITS == 4 ? piece : piece * 2 + pair / 2];
  const int shift = WEIGHT_BITS == 4 ? pair / 2 * 8 : pair % 2 * 8;
  const int place = WEIGHT_BITS == 4 ? pair % 2 * 4 : 0;
  const uint base = place == 0 ? 0x64006400u : 0x54005400u;
  const uint raised = with_bits(word >> shift, ((1u << WEIGHT_BITS) - 1) * 0x10001u << place, base);
  const int block = piece * PIECE / BLOCK;
  // Only beside 1024 is there room for a zero point of eight bits. From there, 960 leads to 64.
  const uint beside_1024 = 0x64006400u + from->zero_points[block] * 0x10001u;
  const uint zero_point = place == 0 ? beside_1024 : subtract_halves(beside_1024, 0x63806380u);
  return multiply_halves(subtract_halves(raised, zero_point), from->scales[block] * 0x10001u);
#else
  return from->words[pair];
#endif
}

FUNCTION uint low_halves(uint first, uint second) {
  return (first & 0xffffu) | second << 16;
}

FUNCTION uint high_halves(uint first, uint second) {
  return first >> 16 | (second & 0xffff0000u);
}

// Pairs the values as their weights are.
FUNCTION uint4 in_order_of_codes(uint4 run) {
  const uint4 for_nibbles = {low_halves(run.x, run.z), high_halves(run.x, run.z), low_halves(run.y, run.w),
                             high_halves(run.y, run.w)};
  const uint4 for_bytes = {low_halves(run.x, run.y), high_halves(run.x, run.y), low_halves(run.z, run.w),
                           high_halves(run.z, run.w)};
  if (!IS_ENCODED) return run;
  return WEIGHT_BITS == 4 ? for_nibbles : for_bytes;
}

FUNCTION uint4 piece_of(const arguments* args, pack values, int index) {
  check_left(values, LANES);
  return in_order_of_codes(as_halves(values));
}

FUNCTION uint4 read_piece(const arguments* args, int place) {
  return in_order_of_codes(*(GLOBAL const uint4*)((GLOBAL const ushort*)args->left + place));
}

FUNCTION void multiply_piece(float sums[2][OWN_SUMS], int read, const chunk lines[2], int piece, uint4 left) {
  UNROLL for (int pair = 0; pair < 4; pair += 2) {
    const uint weights[4] = {pair_of_weights(&lines[0], piece, pair), pair_of_weights(&lines[1], piece, pair),
                             pair_of_weights(&lines[0], piece, pair + 1),
                             pair_of_weights(&lines[1], piece, pair + 1)};
    multiply_fragments(&sums[0][read * 2], &sums[1][read * 2], weights, pair == 0 ? left.x : left.z,
                       pair == 0 ? left.y : left.w);
  }
}
