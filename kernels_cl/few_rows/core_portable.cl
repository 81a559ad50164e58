// Multiply-adds in f32. A piece of the left operand is four floats, and each work-item's sums are a part.

#define PIECE 4
#define TEAM_PARTS 4
#define OWN_PART (LOCAL_INDEX % 4)
#define OWN_SUMS ROWS
#define row_of_sum(sum) (sum)
#define READ_ROWS 1
#define row_of_read(read) (read)

FUNCTION float real_of(uint bits, int type) {
  return type == TYPE_F32 ? as_float(bits) : type == TYPE_F16 ? low_half(bits) : (float)bits;
}

FUNCTION float weight_of(const chunk* from, int index) {
  const uint word = from->words[index * WEIGHT_BITS / 32];
#if IS_ENCODED
  // As the last digits of 2^23, a code needs no conversion.
  const uint code = word >> index * WEIGHT_BITS % 32 & ((1u << WEIGHT_BITS) - 1);
  const int type = right_encoding.has_zero_points ? right_encoding.zero_point_type : TYPE_U8;
  const float zero_point = real_of(from->zero_points[index / BLOCK], type);
  const float raised = as_float(0x4b000000u | code);
  const float centred = type == TYPE_U8 ? raised - (0x1p23f + zero_point) : raised - 0x1p23f - zero_point;
  return centred * real_of(from->scales[index / BLOCK], RIGHT_TYPE);
#else
  if (is_byte(RIGHT_TYPE)) return level_in_word(word, index % 4, RIGHT_TYPE);
  return RIGHT_TYPE == TYPE_F32 ? as_float(word) : half_in_pair(word, index % 2, RIGHT_TYPE);
#endif
}

FUNCTION uint4 as_piece(const float values[4]) {
  const uint4 piece = {as_uint(values[0]), as_uint(values[1]), as_uint(values[2]), as_uint(values[3])};
  return piece;
}

FUNCTION uint4 piece_of(const arguments* args, pack values, int index) {
  return as_piece(&AT(values, index * PIECE));
}

FUNCTION uint4 read_piece(const arguments* args, int place) {
  float values[4];
  read_quad(values, args->left, LEFT_TYPE, place);
  return as_piece(values);
}

FUNCTION void multiply_piece(float sums[2][OWN_SUMS], int row, const chunk lines[2], int piece, uint4 left) {
  const uint values[PIECE] = {left.x, left.y, left.z, left.w};
  UNROLL for (int index = 0; index < PIECE; ++index) {
    UNROLL for (int line = 0; line < 2; ++line) {
      const float weight = weight_of(&lines[line], piece * PIECE + index);
      sums[line][row] = fma(as_float(values[index]), weight, sums[line][row]);
    }
  }
}
