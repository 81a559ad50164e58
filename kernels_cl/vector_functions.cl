// What replaces a CPU driver's `prefetch`, and its mathematical functions of vectors.

#define CACHE_LINE_BYTES 64

// OpenCL's own does nothing on PoCL. A place beyond the buffer does no harm.
FUNCTION void prefetch_line(GLOBAL const uchar* place) {
#if defined(__x86_64__) || defined(__aarch64__)
  __builtin_prefetch((const void*)(size_t)place);
#endif
}

// The same for what is not needed soon, and should stay out of the first-level cache.
FUNCTION void prefetch_for_later(GLOBAL const uchar* place) {
#if defined(__x86_64__) || defined(__aarch64__)
  __builtin_prefetch((const void*)(size_t)place, 0, 2);
#endif
}

// PoCL's get a small lane wrong if another lane is large.
#define BY_LANE(function)                                                           \
  FUNCTION real function##_by_lane(real x) {                                        \
    NO_UNROLL for (int lane = 0; lane < LANES; ++lane) x[lane] = function(x[lane]); \
    return x;                                                                       \
  }
BY_LANE(sin)
BY_LANE(cos)
BY_LANE(tan)

// PoCL's takes 20 instructions. Beside 2^23 a float has no room for a fraction, and from there on it has
// none.
FUNCTION __attribute__((overloadable)) real nearest_whole(real x) {
  const VECTOR(int) sign = VECTOR(as_int)(x) & INT_MIN;
  const real size = VECTOR(as_float)(VECTOR(as_int)(x) ^ sign);
  return size < 0x1p23f ? VECTOR(as_float)(VECTOR(as_int)(size + 0x1p23f - 0x1p23f) | sign) : x;
}
FUNCTION __attribute__((overloadable)) float nearest_whole(float x) {
  return rint(x);
}

// The driver's exp, erf and tanh take as long as the products around them in a transformer. These are minimax
// polynomials without branches, within two units in the last place.

FUNCTION real power_of_two(VECTOR(int) exponent) {
  return VECTOR(as_float)((exponent + 127) << 23);
}

FUNCTION real polynomial_exp(real x) {
  // Masked scores are common, and processors are slow to underflow.
  const real within = x > 89.0f ? (real)89.0f : x < -104.0f ? (real)0.0f : x;
  // Adding this leaves a whole number, in the lowest bits.
  const float rounder = 0x1.8p23f;
  const real shifted = within * 1.44269504f + rounder;
  const real whole = shifted - rounder;
  // The first part of ln 2 is short enough for its product to be exact.
  const real rest = within - whole * 0.693359375f + whole * 2.12194440e-4f;

  real series = 0.00139505067f * rest + 0.00836890191f;
  series = ((series * rest + 0.041666206f) * rest + 0.166665182f) * rest + 0.5f;
  series = series * rest * rest + rest + 1.0f;
  // Two factors reach the subnormal numbers, and infinity.
  const VECTOR(int) exponent = VECTOR(as_int)(shifted) - as_int(rounder);
  const real result = series * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
  return x < -104.0f ? (real)0.0f : result;
}

// For a value that is not positive. What would be subnormal is zero.
FUNCTION real polynomial_exp2(real x) {
  const float rounder = 0x1.8p23f;
  const real shifted = x + rounder;
  const real rest = x - (shifted - rounder);
  real series = (0.000153533619f * rest + 0.00133988744f) * rest + 0.00961843736f;
  series = (((series * rest + 0.0555033247f) * rest + 0.240226479f) * rest + 0.693147203f) * rest + 1.0f;
  return x < -125.0f ? (real)0.0f
                     : VECTOR(as_float)(VECTOR(as_int)(series) + (VECTOR(as_int)(shifted) << 23));
}

FUNCTION real polynomial_erf(real x) {
  const real square = x * x;
  real inner = (7.8891193e-5f * square - 0.000802084105f) * square + 0.00518953521f;
  inner = (((inner * square - 0.0268544443f) * square + 0.112836003f) * square - 0.37612626f) * square;
  inner = (inner + 0.128379166f) * x + x;

  // Beyond 1 it is the logarithm of the complement that is smooth, and beyond 4 the result rounds to 1.
  const real size = square > 16.0f ? (real)4.0f : x < 0.0f ? -x : x;
  real outer = (-1.62964207e-5f * size + 0.000373098388f) * size - 0.00384596526f;
  outer = (((outer * size + 0.0241917614f) * size - 0.106736511f) * size - 0.63484776f) * size;
  outer = 1.0f - polynomial_exp((outer - 1.12872386f) * size);
  return size < 1.0f ? inner : x < 0.0f ? -outer : outer;
}

FUNCTION real polynomial_tanh(real x) {
  const real square = x * x;
  real inner = (-0.00571695817f * square + 0.0206505089f) * square - 0.0537434736f;
  inner = (((inner * square + 0.13331491f) * square - 0.333332839f) * square + 1.0f) * x;

  // From 10 on the result rounds to 1.
  const real size = square > 100.0f ? (real)10.0f : x < 0.0f ? -x : x;
  const real outer = 1.0f - 2.0f / (polynomial_exp(2.0f * size) + 1.0f);
  return size < 0.625f ? inner : x < 0.0f ? -outer : outer;
}

#undef rint
#undef sin
#undef cos
#undef tan
#undef exp
#undef erf
#undef tanh
#undef quick_exp2
#define rint nearest_whole
#define sin sin_by_lane
#define cos cos_by_lane
#define tan tan_by_lane
#define exp polynomial_exp
#define erf polynomial_erf
#define tanh polynomial_tanh
#define quick_exp2 polynomial_exp2
