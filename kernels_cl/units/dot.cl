// Adds the products of two words' four bytes to a sum: by one instruction if HAS_DOT, and otherwise by four.

#if HAS_DOT && GFX_ARCHITECTURE && GFX_ARCHITECTURE < 0x1100
// Before RDNA 3 both operands have one type. An unsigned byte is its signed twin less -128.
FUNCTION int mixed_dot(uint unsigned_word, uint signed_word, int sum) {
  const uint lowest = 0x80808080u;
  return __builtin_amdgcn_sdot4(unsigned_word ^ lowest, signed_word, sum, false) -
         __builtin_amdgcn_sdot4(lowest, signed_word, 0, false);
}
#endif

FUNCTION int add_dot(uint left, uint right, int sum) {
#if !HAS_DOT
  // Intel's compiler finds its dp4a in this.
  UNROLL for (int index = 0; index < 4; ++index) {
    sum += byte_in_word(left, index, LEFT_TYPE) * byte_in_word(right, index, RIGHT_TYPE);
  }
  return sum;
#elif PTX_ARCHITECTURE
  return dp4a(left, right, sum);
#elif GFX_ARCHITECTURE >= 0x1100
  return __builtin_amdgcn_sudot4(LEFT_TYPE == TYPE_I8, left, RIGHT_TYPE == TYPE_I8, right, sum, false);
#else
  if (LEFT_TYPE != RIGHT_TYPE)
    return LEFT_TYPE == TYPE_U8 ? mixed_dot(left, right, sum) : mixed_dot(right, left, sum);
  return LEFT_TYPE == TYPE_I8 ? __builtin_amdgcn_sdot4(left, right, sum, false)
                              : (int)__builtin_amdgcn_udot4(left, right, sum, false);
#endif
}
