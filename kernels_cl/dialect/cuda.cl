// What CUDA does otherwise than HIP.

// One whose work-group takes all the registers of a processor.
#define LONE_KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 1)
// One that leaves the registers for RESIDENT_GROUPS work-groups.
#define CROWDED_KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, RESIDENT_GROUPS)
// Static shared memory ends at 48 KB, so the launch supplies it.
#define LARGE_LOCAL_STORAGE(name) extern __shared__ uint4 name[]
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared(pointer))
#define convert_long_sat(value) __float2ll_rz(value)
