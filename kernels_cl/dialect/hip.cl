// What HIP does otherwise than CUDA.

#define CROWDED_KERNEL KERNEL
#define LARGE_LOCAL_STORAGE(name) LOCAL_STORAGE(name, LARGE_LOCAL_BYTES)
#define HALF _Float16
#define quick_divide(dividend, divisor) ((dividend) / (divisor))
#define quick_exp2 exp2f
#define await_earlier_launches()
#define await_earlier_results()
#define admit_next_launch()
#define load_once(source) (*(source))
#define without_delay(loaded) (loaded)
#define as_one_address(address) (address)

// HIP's own conversions are casts, which are undefined out of range.
FUNCTION long convert_long_sat(float value) {
  return value >= 0x1p63f ? LONG_MAX : value <= -0x1p63f ? LONG_MIN : (long)value;
}

FUNCTION float low_half(uint pair) {
  return __builtin_bit_cast(HALF, (ushort)pair);
}
FUNCTION float high_half(uint pair) {
  return low_half(pair >> 16);
}
FUNCTION uint pair_of_halves(float low, float high) {
  return __builtin_bit_cast(ushort, (HALF)low) | (uint) __builtin_bit_cast(ushort, (HALF)high) << 16;
}
