// The running totals of reductions: reals, or integers if INTEGER_TOTALS.

enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MAX, REDUCE_MIN };

#if INTEGER_TOTALS
typedef long total;
typedef integer total_lane;
typedef integer_pack total_pack;
#define splat_total splat_integer
#define LOWEST LONG_MIN
#define HIGHEST LONG_MAX
#else
typedef number total;
typedef real total_lane;
typedef pack total_pack;
#define splat_total splat
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#endif

FUNCTION total identity_of(int mode) {
  return mode == REDUCE_SUM ? 0 : mode == REDUCE_PRODUCT ? 1 : mode == REDUCE_MAX ? LOWEST : HIGHEST;
}

// A macro, as it serves scalars and lanes. A NaN on either side wins.
#define COMBINE(mode, left, right)                                                        \
  ((mode) == REDUCE_SUM       ? (left) + (right)                                          \
   : (mode) == REDUCE_PRODUCT ? (left) * (right)                                          \
   : (mode) == REDUCE_MAX     ? ((left) > (right) || (left) != (left) ? (left) : (right)) \
                              : ((left) < (right) || (left) != (left) ? (left) : (right)))

// A compiler could fuse a term's last product into this sum only where it knows that no lane is masked. The
// kernels for one shape and for all would then differ in their bits.
FUNCTION total_lane add_term(total_lane sum, total_lane term) {
#if PTX_ARCHITECTURE && !INTEGER_TOTALS && !DOUBLES
  return rounded_sum(sum, term);
#else
#pragma clang fp contract(off)
  return sum + term;
#endif
}

FUNCTION total_pack combine(int mode, total_pack left, total_pack right) {
#if NATIVE_VECTORS && !INTEGER_TOTALS
  // All bits set are a NaN. In this form, the test for one does not wait for the running total.
  if (mode == REDUCE_MAX || mode == REDUCE_MIN) {
    const pack extreme = (mode == REDUCE_MAX ? right > left : right < left) ? right : left;
    return VECTOR(as_float)(VECTOR(as_int)(extreme) | (right != right));
  }
#endif
  EACH_LANE LANE(left) =
      mode == REDUCE_SUM ? add_term(LANE(left), LANE(right)) : COMBINE(mode, LANE(left), LANE(right));
  return left;
}
