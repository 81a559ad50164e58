// From Hopper on, CUDA runs each CLUSTER_SIZE neighbouring work-groups at the same time. They can write to
// each other's local memory, and have a barrier of their own.

#ifndef __CUDACC_RTC__
// OpenCL C has no such attribute, so the back end moves this comment to its place in the PTX.
#define CLUSTER_KERNEL KERNEL
#define DECLARE_CLUSTER asm volatile("//.reqnctapercluster %0, 1, 1;" ::"n"(CLUSTER_SIZE))
#else
#define CLUSTER_KERNEL LONE_KERNEL __cluster_dims__(CLUSTER_SIZE, 1, 1)
#define DECLARE_CLUSTER
#endif

// Writes to where `place` lies in that member of the cluster, which must have started and not have ended.
FUNCTION void store_in_member(int member, LOCAL float* place, float value) {
  uint address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(LOCAL_ADDRESS(place)), "r"(member));
  asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(address), "f"(value) : "memory");
}

// The two halves of the barrier. What a work-item writes before the first, all see after the second.
FUNCTION void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
}

FUNCTION void await_cluster() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}
