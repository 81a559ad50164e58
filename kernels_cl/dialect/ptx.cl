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

#if PTX_ARCHITECTURE >= 80
FUNCTION uint pair_of_bfloats(float low, float high) {
  uint pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}
#endif

// `word`, with byte number `index` of `source` in place of its lowest.
FUNCTION uint with_low_byte(uint word, uint source, int index) {
  uint result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(source), "r"(word), "r"(0x7650 + index));
  return result;
}

#if PTX_ARCHITECTURE >= 75
// Four floats, rounded and saturated. The assembler makes one instruction of each pair's three.
#define BYTES_FROM_FLOATS(name, type)                                            \
  FUNCTION uint name(const float values[4]) {                                    \
    uint word;                                                                   \
    asm("{ .reg .s32 a, b, c, d; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; " \
        "cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, %4; cvt.pack.sat." type       \
        ".s32.b32 %0, d, c, 0; "                                                 \
        "cvt.pack.sat." type ".s32.b32 %0, b, a, %0; }"                          \
        : "=r"(word)                                                             \
        : "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]));       \
    return word;                                                                 \
  }
BYTES_FROM_FLOATS(signed_bytes, "s8")
BYTES_FROM_FLOATS(unsigned_bytes, "u8")
#endif

// The instructions on bytes name their operands' types; the host spells those as LEFT_PTX and RIGHT_PTX.
#if INTEGER_SUMS && PTX_ARCHITECTURE >= 61
FUNCTION int dp4a(uint left, uint right, int sum) {
  asm("dp4a." LEFT_PTX "32." RIGHT_PTX "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(left), "r"(right));
  return sum;
}
#endif

#if PTX_ARCHITECTURE >= 90
// Of whole chunks.
FUNCTION void prefetch_range(GLOBAL const uchar* address, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}
#endif

FUNCTION void prefetch_line(GLOBAL const uchar* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// The caches give it up first.
FUNCTION uint4 load_once(GLOBAL const uint4* source) {
  uint4 value;
  asm volatile("ld.global.cs.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(source));
  return value;
}

// Keeps the compiler from putting a load off until its value is needed.
FUNCTION uint without_delay(uint loaded) {
  asm volatile("" : "+r"(loaded));
  return loaded;
}

// Keeps the compiler from adding a buffer and its offset anew for each load.
FUNCTION GLOBAL const uchar* as_one_address(GLOBAL const uchar* address) {
  asm("" : "+l"(address));
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// A launch that starts early must call this before it touches memory that another launch writes or reads.
// Constants are exempt.
FUNCTION void await_earlier_results() {
#if STARTS_EARLY
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next launch starts once each work-group has called this or ended. It must come after that wait, so that
// no more than two overlap.
FUNCTION void admit_next_launch() {
#if STARTS_EARLY
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

FUNCTION void await_earlier_launches() {
  await_earlier_results();
  admit_next_launch();
}

#if PTX_ARCHITECTURE >= 80
FUNCTION float max_or_nan(float left, float right) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(left) : "f"(right));
  return left;
}
#endif

// Within two units in the last place, and without branches. A divisor beyond 2^126 counts as infinite.
FUNCTION float quick_divide(float dividend, float divisor) {
  float quotient;
  asm("div.approx.ftz.f32 %0, %1, %2;" : "=f"(quotient) : "f"(dividend), "f"(divisor));
  return quotient;
}

// The assembler fuses no product into a sum whose rounding is spelled out.
FUNCTION float rounded_sum(float left, float right) {
  float sum;
  asm("add.rn.f32 %0, %1, %2;" : "=f"(sum) : "f"(left), "f"(right));
  return sum;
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

// The same value in the whole warp, in a way that lets the compiler know it.
FUNCTION int as_uniform(int value) {
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

// Adds 1, but goes from `last` back to 0, and gives the former value. It orders this work-item's accesses to
// global memory, before and after, as every other work-group sees them.
FUNCTION int count_in_order(GLOBAL int* counter, int last) {
  int former;
#if PTX_ARCHITECTURE >= 70
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(former)
               : "l"(counter), "r"(last)
               : "memory");
#else
  asm volatile("membar.gl; atom.global.inc.u32 %0, [%1], %2; membar.gl;"
               : "=r"(former)
               : "l"(counter), "r"(last)
               : "memory");
#endif
  return former;
}

// Reads past the first-level cache, which does not see other work-groups' writes.
FUNCTION uint4 load_coherent(GLOBAL const uint4* source) {
  uint4 value;
  asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(source)
               : "memory");
  return value;
}
