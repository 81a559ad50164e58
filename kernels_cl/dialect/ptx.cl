// What NVIDIA's GPUs offer through inline PTX, under OpenCL and CUDA alike.

FUNCTION float low_half(uint pair) {
  float value;
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }" : "=f"(value) : "r"(pair));
  return value;
}

FUNCTION float high_half(uint pair) {
  float value;
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high; }" : "=f"(value) : "r"(pair));
  return value;
}

FUNCTION uint pair_of_halves(float low, float high) {
  uint pair;
#if PTX_ARCHITECTURE >= 80
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#else
  asm("{ .reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
      : "=r"(pair)
      : "f"(low), "f"(high));
#endif
  return pair;
}

FUNCTION float quick_exp2(float value) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(value));
  return power;
}

// The value of the warp's lane whose number differs in the bits of `mask`. The whole warp must call it.
FUNCTION float exchange_in_warp(float value, int mask) {
  float other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(mask));
  return other;
}

// Orders this work-item's accesses to global memory as every other work-group sees them.
FUNCTION void device_fence() {
#if PTX_ARCHITECTURE >= 70
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  asm volatile("membar.gl;" ::: "memory");
#endif
}

// Reads past the first-level cache, which does not see other work-groups' writes.
FUNCTION float4 load_coherent(GLOBAL const float4* source) {
  float4 value;
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
               : "l"(source)
               : "memory");
  return value;
}
