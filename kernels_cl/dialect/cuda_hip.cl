// The shared dialect as C++, for NVRTC and hipRTC, which include no headers.

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define RESTRICT __restrict__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// A launch may be a part of a longer grid.
#ifndef FIRST_GROUP
#define FIRST_GROUP 0
#endif
#define SKIP_SPARE_GROUP
#define GROUP_INDEX ((int)blockIdx.x + FIRST_GROUP)
#define LOCAL_INDEX ((int)threadIdx.x)
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define LOCAL_STORAGE(name, bytes) __shared__ uint4 name[(bytes) / 16]
#define ATOMIC_INCREMENT(pointer) atomicAdd(pointer, 1)
#define ATOMIC_ADD(pointer, value) atomicAdd(pointer, value)
#define ATOMIC_MAX(pointer, value) atomicMax(pointer, value)

// These compilers give `long` the host's width. A literal such as 1L keeps that, so cast it where it matters.
#ifdef _WIN64
#define long long long
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#undef INFINITY
#undef NAN
#undef LONG_MAX
#undef LONG_MIN
#define INFINITY __uint_as_float(0x7f800000)
#define NAN __uint_as_float(0x7fffffff)
#define LONG_MAX ((long)0x7fffffffffffffff)
#define LONG_MIN (-LONG_MAX - 1)
#define as_float(bits) __uint_as_float(bits)
#define as_uint(value) __float_as_uint(value)
#define as_double(bits) __longlong_as_double(bits)
#define clz(bits) __clz((int)(bits))
