// The built-in functions that kernels call on a CPU device. PoCL takes longer to parse its declarations of
// all of them than to compile a small kernel, so a builder leaves those out and defines DECLARES_BUILTINS. A
// kernel that needs a function which is missing here is compiled again in the usual way.
//
// A function has all of its overloads for a width or none, or a call could silently convert its arguments.

#ifdef DECLARES_BUILTINS

#define BUILTIN __attribute__((overloadable))
#define ARITHMETIC __attribute__((overloadable, const))
#define READING __attribute__((overloadable, pure))

// `n` is a vector's width, and empty for a scalar.
#ifdef cl_khr_fp64
#define EACH_REAL(declare, n) declare(float, n) declare(double, n)
#else
#define EACH_REAL(declare, n) declare(float, n)
#endif
#define EACH_INTEGER(declare, n)                                                                           \
  declare(char, n) declare(uchar, n) declare(short, n) declare(ushort, n) declare(int, n) declare(uint, n) \
      declare(long, n) declare(ulong, n)
#define EACH_TYPE(declare, n) EACH_REAL(declare, n) EACH_INTEGER(declare, n)

#define UNARY(name, type) type ARITHMETIC name(type);
#define BINARY(name, type) type ARITHMETIC name(type, type);

// clang-format off
#define REAL_FUNCTIONS(type, n)                                                           \
  UNARY(acos, type##n) UNARY(acosh, type##n) UNARY(asin, type##n) UNARY(asinh, type##n)   \
  UNARY(atan, type##n) UNARY(atanh, type##n) UNARY(ceil, type##n) UNARY(cos, type##n)     \
  UNARY(cosh, type##n) UNARY(erf, type##n) UNARY(exp, type##n) UNARY(exp2, type##n)       \
  UNARY(expm1, type##n) UNARY(fabs, type##n) UNARY(floor, type##n) UNARY(log, type##n)    \
  UNARY(log1p, type##n) UNARY(log2, type##n) UNARY(rint, type##n) UNARY(round, type##n)   \
  UNARY(sin, type##n) UNARY(sinh, type##n) UNARY(sqrt, type##n) UNARY(tan, type##n)       \
  UNARY(tanh, type##n) UNARY(trunc, type##n)                                              \
  BINARY(copysign, type##n) BINARY(fmax, type##n) BINARY(fmin, type##n)                   \
  BINARY(fmod, type##n) BINARY(pow, type##n)                                              \
  type##n ARITHMETIC fmax(type##n, type);                                                 \
  type##n ARITHMETIC fmin(type##n, type);                                                 \
  type##n ARITHMETIC fma(type##n, type##n, type##n);                                      \
  void BUILTIN vstore_half##n(type##n, size_t, __global half*);                           \
  void BUILTIN vstore_half##n(type##n, size_t, __private half*);
// clang-format on

#define INTEGER_FUNCTIONS(type, n) UNARY(clz, type##n)

#define COMMON_FUNCTIONS(type, n)                  \
  type##n ARITHMETIC max(type##n, type##n);        \
  type##n ARITHMETIC max(type##n, type);           \
  type##n ARITHMETIC min(type##n, type##n);        \
  type##n ARITHMETIC min(type##n, type);           \
  uchar##n ARITHMETIC convert_uchar##n(type##n);   \
  ushort##n ARITHMETIC convert_ushort##n(type##n); \
  int##n ARITHMETIC convert_int##n(type##n);       \
  uint##n ARITHMETIC convert_uint##n(type##n);     \
  long##n ARITHMETIC convert_long##n(type##n);     \
  float##n ARITHMETIC convert_float##n(type##n);   \
  long##n ARITHMETIC convert_long##n##_sat(type##n);

#define FUNCTIONS_OF_WIDTH(n)                                   \
  EACH_REAL(REAL_FUNCTIONS, n)                                  \
  EACH_INTEGER(INTEGER_FUNCTIONS, n)                            \
  EACH_TYPE(COMMON_FUNCTIONS, n)                                \
  float##n READING vload_half##n(size_t, const __global half*); \
  float##n READING vload_half##n(size_t, const __private half*);

#define LOADS_AND_STORES(type, n)                          \
  type##n READING vload##n(size_t, const __global type*);  \
  type##n READING vload##n(size_t, const __local type*);   \
  type##n READING vload##n(size_t, const __private type*); \
  void BUILTIN vstore##n(type##n, size_t, __global type*); \
  void BUILTIN vstore##n(type##n, size_t, __local type*);  \
  void BUILTIN vstore##n(type##n, size_t, __private type*);

#define VECTOR_FUNCTIONS(n)      \
  FUNCTIONS_OF_WIDTH(n)          \
  EACH_TYPE(LOADS_AND_STORES, n) \
  int ARITHMETIC all(int##n);    \
  int ARITHMETIC any(int##n);    \
  int##n ARITHMETIC isnan(float##n);

#define ATOMIC_FUNCTIONS(type, space)                  \
  type BUILTIN atomic_add(volatile space type*, type); \
  type BUILTIN atomic_max(volatile space type*, type); \
  type BUILTIN atomic_inc(volatile space type*);

#define SCALAR_TESTS(type, n) int ARITHMETIC isnan(type);

FUNCTIONS_OF_WIDTH()
EACH_REAL(SCALAR_TESTS, )
#if NATIVE_VECTORS
#define WITH_NUMBER(declare, n) declare(n)
WITH_NUMBER(VECTOR_FUNCTIONS, LANES)
#endif
// Some kernels name these widths, whatever their packs have.
LOADS_AND_STORES(float, 8)
LOADS_AND_STORES(float, 16)
int ARITHMETIC any(int16);

ATOMIC_FUNCTIONS(int, __global)
ATOMIC_FUNCTIONS(int, __local)
ATOMIC_FUNCTIONS(uint, __global)
ATOMIC_FUNCTIONS(uint, __local)
size_t ARITHMETIC get_group_id(uint);
size_t ARITHMETIC get_local_id(uint);
size_t ARITHMETIC get_num_groups(uint);
void BUILTIN __attribute__((convergent)) barrier(cl_mem_fence_flags);

#endif
