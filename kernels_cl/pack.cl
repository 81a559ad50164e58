// A pack is the LANES neighbouring values that one work-item handles together. Code that works on
// `LANE(pack)` under `EACH_LANE` is a loop over scalars on a GPU, and one vector operation on a CPU device.

// A kernel that touches f64 computes all its reals so, in packs of one.
#if DOUBLES
typedef double number;
#undef quick_divide
#define quick_divide(dividend, divisor) ((dividend) / (divisor))
#else
typedef float number;
#endif

// Of the bits of a float that is not NaN.
#define NEAREST_BFLOAT(bits) (((bits) + 0x7fffu + ((bits) >> 16 & 1u)) & 0xffff0000u)

#if NATIVE_VECTORS

#define JOIN(name, width) name##width
#define WITH_WIDTH(name, width) JOIN(name, width)
#define VECTOR(name) WITH_WIDTH(name, LANES)
// PoCL's own conversions work on parts of a vector.
#define CONVERT(values, type) __builtin_convertvector(values, VECTOR(type))

typedef VECTOR(float) real;
typedef VECTOR(long) integer;
typedef real pack;
typedef integer integer_pack;

#define EACH_LANE
#define LANE(values) (values)
#define AT(values, index) (values)[index]
// A write through AT, to a lane that is no constant, stores and reloads the whole vector.
#define LANES_OF(values) ((float*)&(values))
// Lane by lane is the rare way here, and not worth its code.
#define UNROLL_LANES NO_UNROLL
// All that a work-item does, for a kernel that is large. PoCL wraps a kernel's own code in three loops over
// work-items, and then takes several times as long to optimise it. A function escapes that unless it asks for
// its place in the grid or has a barrier. If it were static, PoCL could crash on a pointer to local memory.
#define WORK_ITEM __attribute__((noinline))
// For its start. Through its pointer, LLVM would load the arguments again after every store.
#define OWN_ARGUMENTS(given)                \
  const arguments own_arguments = *(given); \
  const arguments* const args = &own_arguments

FUNCTION real to_real(integer value) {
  return CONVERT(value, float);
}
FUNCTION integer to_integer(real value) {
  return WITH_WIDTH(VECTOR(convert_long), _sat)(value);
}
FUNCTION real round_to_half(real value) {
  VECTOR(ushort) bits;
  VECTOR(vstore_half)(value, 0, (half*)&bits);
  return VECTOR(vload_half)(0, (const half*)&bits);
}
FUNCTION real round_to_bfloat(real value) {
  return value != value ? value : VECTOR(as_float)(NEAREST_BFLOAT(VECTOR(as_uint)(value)));
}

#else

typedef number real;
typedef long integer;
typedef struct {
  real lanes[LANES];
} pack;
typedef struct {
  integer lanes[LANES];
} integer_pack;

#define EACH_LANE UNROLL for (int lane = 0; lane < LANES; ++lane)
#define LANE(values) (values).lanes[lane]
#define AT(values, index) (values).lanes[index]
#define LANES_OF(values) (values).lanes
#define UNROLL_LANES UNROLL
#define WORK_ITEM FUNCTION

FUNCTION real to_real(integer value) {
  return (real)value;
}
FUNCTION integer to_integer(real value) {
#if DOUBLES
  return value != value ? 0L : value >= 0x1p63f ? LONG_MAX : value <= -0x1p63f ? LONG_MIN : (long)value;
#else
  return value != value ? 0L : convert_long_sat(value);
#endif
}
FUNCTION real round_to_half(real value) {
  return low_half(pair_of_halves(value, 0.0f));
}
FUNCTION real round_to_bfloat(real value) {
  return value != value ? value : (real)as_float(NEAREST_BFLOAT(as_uint((float)value)));
}

#endif

// NaN stays NaN, and a bound of NaN is none. NVIDIA's compilers make two instructions of the comparison, only
// to keep the sign of a zero.
FUNCTION real at_least(real value, number bound) {
#if PTX_ARCHITECTURE >= 80 && !DOUBLES
  if (bound == bound) return max_or_nan(value, bound);
#endif
  return value < bound ? (real)bound : value;
}

FUNCTION pack splat(number value) {
  pack result;
  EACH_LANE LANE(result) = (real)value;
  return result;
}

FUNCTION integer_pack splat_integer(long value) {
  integer_pack result;
  EACH_LANE LANE(result) = (integer)value;
  return result;
}

// Conversions to the narrower types. Booleans are the reals 0 and 1.
FUNCTION real to_boolean(real value) {
  return value != 0.0f ? (real)1.0f : (real)0.0f;
}
FUNCTION integer wrap(integer value, long lowest, long highest) {
  return ((value ^ lowest) & (highest - lowest)) + lowest;
}
FUNCTION integer saturate(integer value, long lowest, long highest) {
  return value < lowest ? (integer)lowest : value > highest ? (integer)highest : value;
}

// What an anchor gives its epilogue: reals, or 32-bit integers if INTEGER_SUMS.
#if !INTEGER_SUMS
typedef float sum_type;
typedef pack sum_pack;
#define sum_to_real(value) (value)
#define sum_to_integer to_integer
#elif NATIVE_VECTORS
typedef int sum_type;
typedef VECTOR(int) sum_pack;
#define sum_to_real(value) CONVERT(value, float)
#define sum_to_integer(value) CONVERT(value, long)
#else
typedef int sum_type;
typedef struct {
  sum_type lanes[LANES];
} sum_pack;
#define sum_to_real (real)
#define sum_to_integer (integer)
#endif

FUNCTION sum_pack zero_sums() {
  sum_pack result;
  EACH_LANE LANE(result) = 0;
  return result;
}
