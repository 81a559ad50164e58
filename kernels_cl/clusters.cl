// From Hopper on, CUDA runs each CLUSTER_SIZE neighbouring work-groups at the same time. They can write to
// each other's local memory, and have a barrier of their own.

#if CLUSTER_SIZE == 1
#define CLUSTER_KERNEL KERNEL
#define DECLARE_CLUSTER
#define store_in_member(member, place, value) (*(place) = (value))
#define arrive_in_cluster()
#define await_cluster BARRIER
#else

#ifndef __CUDACC_RTC__
// OpenCL C has no such attribute, so the back end moves this comment to its place in the PTX.
#define CLUSTER_KERNEL KERNEL
#define DECLARE_CLUSTER asm volatile("//.reqnctapercluster %0, 1, 1;" ::"n"(CLUSTER_SIZE))
#else
#define CLUSTER_KERNEL LONE_KERNEL __cluster_dims__(CLUSTER_SIZE, 1, 1)
#define DECLARE_CLUSTER
#endif

// Where an address of local memory lies in that member of the cluster, which must have started and not have
// ended when it is used.
FUNCTION uint in_member(int member, uint address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(member));
  return address;
}

FUNCTION void store_in_member(int member, LOCAL float* place, float value) {
  asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(in_member(member, LOCAL_ADDRESS(place))), "f"(value)
               : "memory");
}

// It counts towards the bytes announced to that member's `barrier`, and so needs no fence.
FUNCTION void send_to_member(int member, LOCAL uint4* place, uint4 chunk, uint barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          in_member(member, LOCAL_ADDRESS(place))),
      "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "r"(in_member(member, barrier))
      : "memory");
}

// Waits until all the bytes that were announced to a new barrier have been sent.
FUNCTION void await_members(uint barrier) {
  asm volatile(
      "{ .reg .pred has_ended; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 has_ended, "
      "[%0], 0; @!has_ended bra again; }" ::"r"(barrier)
      : "memory");
}

// The two halves of the barrier. What a work-item writes before the first, all see after the second.
FUNCTION void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
}

FUNCTION void await_cluster() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}
#endif
