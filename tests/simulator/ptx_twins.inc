// In place of dialect/ptx.cl and dialect/ptx_matrix.cl, each of whose functions is one instruction.

inline float low_half(uint pair) { return __builtin_bit_cast(_Float16, (ushort)pair); }
inline float high_half(uint pair) { return low_half(pair >> 16); }
inline uint pair_of_halves(float low, float high) {
  return __builtin_bit_cast(ushort, (_Float16)low) | (uint)__builtin_bit_cast(ushort, (_Float16)high) << 16;
}
inline float quick_divide(float dividend, float divisor) { return dividend / divisor; }
inline float rounded_sum(float left, float right) { return left + right; }
inline float quick_exp2(float value) { return __builtin_exp2f(value); }
inline void await_earlier_launches() {}
inline void await_earlier_results() {}
inline void admit_next_launch() {}
inline float max_or_nan(float left, float right) { return right > left || isnan(right) ? right : left; }
inline int as_uniform(int value) { return value; }
inline int count_in_order(int* counter, int last) {
  const int former = __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL);
  if (former == last) *counter = 0;
  return former;
}
inline uint4 load_coherent(const uint4* source) { return *source; }
inline void prefetch_line(const uchar*) {}
inline uint4 load_once(const uint4* source) { return *source; }
inline uint without_delay(uint loaded) { return loaded; }
#define as_one_address(address) (address)
inline uint with_bits(uint word, uint mask, uint bits) { return (word & mask) | bits; }
inline uint subtract_halves(uint left, uint right) {
  return pair_of_halves(low_half(left) - low_half(right), high_half(left) - high_half(right));
}
inline uint multiply_halves(uint left, uint right) {
  return pair_of_halves(low_half(left) * low_half(right), high_half(left) * high_half(right));
}
inline uint with_low_byte(uint word, uint source, int index) { return (word & ~0xffu) | (source >> 8 * index & 0xff); }
inline uint saturated_bytes(const float* values, float lowest) {
  uint word = 0;
  for (int index = 0; index < 4; ++index) {
    const float level = isnan(values[index]) ? 0 : fmin(fmax(rint(values[index]), lowest), lowest + 255);
    word |= ((int)level & 0xffu) << 8 * index;
  }
  return word;
}
inline uint signed_bytes(const float* values) { return saturated_bytes(values, -128); }
inline uint unsigned_bytes(const float* values) { return saturated_bytes(values, 0); }
using simulator::exchange_in_warp;
using simulator::synchronise_warp;
inline bool is_so_in_warp(bool condition) {
  float any = condition;
  for (int mask = 1; mask < 32; mask *= 2) any += exchange_in_warp(any, mask);
  return any != 0;
}

inline uint4* shared_at(uint address) { return (uint4*)((char*)scratch + (int)address); }
inline void store_shared(uint destination, uint4 chunk) { *shared_at(destination) = chunk; }
inline void load_matrices(uint* fragment, uint address) { simulator::load_matrices(fragment, shared_at(address), false); }
inline void load_transposed_matrices(uint* fragment, uint address) { simulator::load_matrices(fragment, shared_at(address), true); }

#ifndef OPERAND_PTX
#define OPERAND_PTX "f16"
#endif
inline void mma(simulator::matrix_instruction shape, float* upper, float* lower, const uint* left, uint2 right) {
  float sums[] = {upper[0], upper[1], lower[0], lower[1]};
  (*OPERAND_PTX == 'b' ? simulator::multiply_bfloats : simulator::multiply)(shape, left, &right, sums);
  upper[0] = sums[0], upper[1] = sums[1], lower[0] = sums[2], lower[1] = sums[3];
}

#if PTX_ARCHITECTURE >= 80
inline void start_copy(uint destination, const uchar* source, int bytes) { simulator::start_copy(shared_at(destination), source, bytes); }
inline uint bfloat_bits(float value) {
  const uint bits = __builtin_bit_cast(uint, value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline uint pair_of_bfloats(float low, float high) { return bfloat_bits(low) | bfloat_bits(high) << 16; }
using simulator::commit_copies;
#define AWAIT_COPIES simulator::await_copies
inline void mma_m16n8k16(float* upper, float* lower, const uint* left, uint first, uint second) {
  mma(simulator::matrix_instruction::mma_m16n8k16, upper, lower, left, {first, second});
}
#else
inline void mma_m16n8k8(float* upper, float* lower, const uint* left, uint right) {
  mma(simulator::matrix_instruction::mma_m16n8k8, upper, lower, left, {right, 0});
}
#endif

#if INTEGER_SUMS
constexpr simulator::signs given_signs{*LEFT_PTX == 's', *RIGHT_PTX == 's'};
inline int dp4a(uint left, uint right, int sum) { return dot_of(given_signs.a, left, given_signs.b, right, sum); }
#if PTX_ARCHITECTURE >= 80
inline void mma_m16n8k32(int* upper, int* lower, const uint* left, uint first, uint second) {
  int sums[] = {upper[0], upper[1], lower[0], lower[1]};
  const uint right[] = {first, second};
  simulator::multiply_bytes(simulator::matrix_instruction::mma_m16n8k32, given_signs, left, right, sums);
  upper[0] = sums[0], upper[1] = sums[1], lower[0] = sums[2], lower[1] = sums[3];
}
#else
inline void mma_m8n8k16(int* sums, uint left, uint right) {
  simulator::multiply_bytes(simulator::matrix_instruction::mma_m8n8k16, given_signs, &left, &right, sums);
}
#endif
#endif
