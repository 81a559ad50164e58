// The shared dialect as OpenCL C 1.2. Kernels in it use no vector arithmetic and no `half` variables.

#ifdef SUB_GROUP_SIZE
#define SUB_GROUPS __attribute__((intel_reqd_sub_group_size(SUB_GROUP_SIZE)))
#else
#define SUB_GROUPS
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) SUB_GROUPS
#define LONE_KERNEL KERNEL
#define CROWDED_KERNEL KERNEL
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define RESTRICT restrict
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// A launch may be a part of a longer grid.
#ifndef FIRST_GROUP
#define FIRST_GROUP 0
#endif

// A folded grid has rows of equal length, and so may end in groups that have no work.
#ifdef FOLDS_GRID
#define GROUP_INDEX ((int)(get_group_id(1) * get_num_groups(0) + get_group_id(0)))
#define SKIP_SPARE_GROUP \
  if (GROUP_INDEX >= args->group_count) return
#else
#define GROUP_INDEX ((int)get_group_id(0) + FIRST_GROUP)
#define SKIP_SPARE_GROUP
#endif
#define LOCAL_INDEX ((int)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define LOCAL_STORAGE(name, bytes) __local uint4 name[(bytes) / 16]
#define LARGE_LOCAL_STORAGE(name) LOCAL_STORAGE(name, LARGE_LOCAL_BYTES)
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#define ATOMIC_INCREMENT(pointer) atomic_inc(pointer)
#define ATOMIC_ADD(pointer, value) atomic_add(pointer, value)
#define ATOMIC_MAX(pointer, value) atomic_max(pointer, value)

#if DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// For the operands of AMD's matrix instructions.
#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALF half
#endif

#if !PTX_ARCHITECTURE
#define quick_divide(dividend, divisor) ((dividend) / (divisor))
#define quick_exp2 exp2
#define await_earlier_launches()
#define await_earlier_results()
#define admit_next_launch()
#define load_once(source) (*(source))
#define without_delay(loaded) (loaded)
#define as_one_address(address) (address)

FUNCTION float low_half(uint pair) {
  return vload_half(0, (const half*)&pair);
}
FUNCTION float high_half(uint pair) {
  return vload_half(1, (const half*)&pair);
}
FUNCTION uint pair_of_halves(float low, float high) {
  uint pair;
  vstore_half(low, 0, (half*)&pair);
  vstore_half(high, 1, (half*)&pair);
  return pair;
}
#endif
