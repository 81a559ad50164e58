// What NVRTC and hipRTC know without a header, for the host's compiler.
#include "instructions.hpp"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// It may follow `extern`, which `static` may not.
#define __shared__ thread_local
#define threadIdx simulator::local_index()
#define blockIdx simulator::group_index()
#define gridDim simulator::group_counts()
#define __syncthreads simulator::barrier
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long)(bits))
#define __clz __builtin_clz

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };

// What the launch supplies.
extern "C" { thread_local uint4 scratch[8192]; }
inline unsigned __cvta_generic_to_shared(const void* pointer) { return (const char*)pointer - (const char*)scratch; }

inline long __float2ll_rz(float value) {
  return value >= 0x1p63f ? __LONG_MAX__ : value > -0x1p63f ? (long)value : -__LONG_MAX__ - 1;
}
template <class Left, class Right> auto min(Left left, Right right) { return right < left ? right : left; }
template <class Left, class Right> auto max(Left left, Right right) { return right > left ? right : left; }
inline long abs(long value) { return value < 0 ? -(unsigned long)value : value; }
inline int atomicAdd(int* place, int value) { return (*place += value) - value; }
inline unsigned atomicAdd(unsigned* place, unsigned value) { return (*place += value) - value; }
inline void atomicMax(int* place, int value) { *place = max(*place, value); }
template <class Real> bool isinf(Real x) { return __builtin_isinf(x); }
template <class Real> bool isnan(Real x) { return __builtin_isnan(x); }

#define UNARY(name) \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name) \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos) UNARY(cosh)
UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(log) UNARY(log1p) UNARY(log2)
UNARY(rint) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(pow)
inline float exp2f(float x) { return __builtin_exp2f(x); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
#undef UNARY
#undef BINARY

template <class A, class B, class Sums>
Sums by_twin(decltype(simulator::multiply)* twin, simulator::matrix_instruction instruction, A a, B b, Sums sums) {
  twin(instruction, &a, &b, (float*)&sums);
  return sums;
}
template <class A, class B, class Sums>
Sums bytes_by_twin(simulator::matrix_instruction instruction, bool is_a_signed, A a, bool is_b_signed, B b, Sums sums) {
  simulator::multiply_bytes(instruction, {is_a_signed, is_b_signed}, &a, &b, (int*)&sums);
  return sums;
}
#define BY_TWIN(name, ...) by_twin(simulator::multiply, simulator::matrix_instruction::name, __VA_ARGS__)
#define BYTES_BY_TWIN(name, ...) bytes_by_twin(simulator::matrix_instruction::name, __VA_ARGS__)

// MFMA and DOT2 on halves take subnormals for zero, on CDNA 2 alone.
#define FLUSHES_HALVES (GFX_ARCHITECTURE == 0x90a)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, ...) \
  by_twin(FLUSHES_HALVES ? simulator::multiply_flushing : simulator::multiply, simulator::matrix_instruction::mfma, a, b, sums)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, sums, ...) \
  by_twin<float, float>(simulator::multiply_floats, simulator::matrix_instruction::mfma_k4, a, b, sums)
#define __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, sums, ...) BYTES_BY_TWIN(mfma, true, int{a}, true, int{b}, sums)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, sums, ...) BYTES_BY_TWIN(mfma_k32, true, long{a}, true, long{b}, sums)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(is_a_signed, a, is_b_signed, b, sums, clamps) \
  BYTES_BY_TWIN(wmma_rdna3, is_a_signed, a, is_b_signed, b, sums)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(is_a_signed, a, is_b_signed, b, sums, clamps) \
  BYTES_BY_TWIN(wmma_rdna4_bytes, is_a_signed, a, is_b_signed, b, sums)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, sums) BY_TWIN(wmma_rdna3, a, b, sums)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, sums) BY_TWIN(wmma_rdna4, a, b, sums)
#define __builtin_amdgcn_ds_bpermute(byte, value) simulator::read_lane(value, (byte) / 4, TEAM)

inline int dot_of(bool is_a_signed, unsigned a, bool is_b_signed, unsigned b, int sum) {
  const auto byte = [](bool is_signed, unsigned word) { return is_signed ? (int)(signed char)word : (int)(word & 0xff); };
  for (int shift = 0; shift < 32; shift += 8) sum += byte(is_a_signed, a >> shift) * byte(is_b_signed, b >> shift);
  return sum;
}
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) dot_of(true, a, true, b, sum)
#define __builtin_amdgcn_udot4(a, b, sum, clamps) dot_of(false, a, false, b, sum)
#define __builtin_amdgcn_sudot4(is_a_signed, a, is_b_signed, b, sum, clamps) dot_of(is_a_signed, a, is_b_signed, b, sum)

template <class Halves>
float dot_of_halves(bool flushes, Halves a, Halves b, float sum) {
  const auto value = [&](float half) { return flushes && fabs(half) < 0x1p-14f ? 0.0f : half; };
  return value(a[0]) * value(b[0]) + value(a[1]) * value(b[1]) + sum;
}
#define __builtin_amdgcn_fdot2(a, b, sum, clamps) dot_of_halves(FLUSHES_HALVES, a, b, sum)

// The little of OpenCL C that Intel's unit needs.
typedef short short8 __attribute__((vector_size(16)));
typedef int int8 __attribute__((vector_size(32)));
typedef unsigned short ushort8 __attribute__((vector_size(16)));
typedef unsigned uint8 __attribute__((vector_size(32)));
#define __builtin_astype(value, type) __builtin_bit_cast(type, value)
typedef float float8 __attribute__((vector_size(32)));
inline int8 vload8(int, const int* from) { return int8{from[0], from[1], from[2], from[3], from[4], from[5], from[6], from[7]}; }
inline float8 intel_sub_group_f16_f16_matrix_mad_k16(int8 a, int8 b, float8 sums) { return BY_TWIN(xmx8, a, b, sums); }
inline float8 intel_sub_group_f16_f16_matrix_mad_k16(short8 a, int8 b, float8 sums) { return BY_TWIN(xmx16, a, b, sums); }
#define XMX_OF_BYTES(types, a_prefix, is_a_signed, b_type, is_b_signed) \
  inline int8 intel_sub_group_##types##_matrix_mad_k32(a_prefix##int8 a, b_type b, int8 sums) { \
    return BYTES_BY_TWIN(xmx8_bytes, is_a_signed, a, is_b_signed, b, sums); \
  } \
  inline int8 intel_sub_group_##types##_matrix_mad_k32(a_prefix##short8 a, b_type b, int8 sums) { \
    return BYTES_BY_TWIN(xmx16_bytes, is_a_signed, a, is_b_signed, b, sums); \
  }
XMX_OF_BYTES(i8_i8, , true, int8, true)
XMX_OF_BYTES(i8_u8, , true, uint8, false)
XMX_OF_BYTES(u8_i8, u, false, int8, true)
XMX_OF_BYTES(u8_u8, u, false, uint8, false)

// A kernel is called with a word for each of its parameters.
template <unsigned long... Places> struct places {};
template <class... Parameters, unsigned long... Places>
void call_at(void (*kernel)(Parameters...), const unsigned long* words, places<Places...>) {
  kernel(*(const Parameters*)(words + Places)...);
}
template <class... Parameters>
void call(void (*kernel)(Parameters...), const unsigned long* words) {
  call_at(kernel, words, places<__integer_pack(sizeof...(Parameters))...>());
}
template <class... Parameters>
const char* sizes_of(void (*)(Parameters...)) {
  static const char sizes[] = {sizeof(Parameters)..., 0};
  return sizes;
}
