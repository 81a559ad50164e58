// Hopper's own instructions: what surrounds wgmma, the copy engine (TMA) with its barriers, and the trading
// of registers. SM90A starts the lines that only that target accepts. Addresses of 32 bits are of local
// memory.

// Tells wgmma where a matrix starts, how far its blocks of eight lines are apart, and its swizzle. It counts
// addresses in chunks of 16 bytes.
FUNCTION ulong describe(uint address, int line_bytes) {
  const ulong swizzle = line_bytes == 128 ? 1 : 2;
  return (address & 0x3ffff) >> 4 | 1UL << 16 | (ulong)(8 * line_bytes >> 4) << 32 | swizzle << 62;
}

// The same, for blocks that start every `pitch` lines. The swizzle follows the address, so such a matrix may
// start at any line.
FUNCTION ulong describe_spaced(uint address, int line_bytes, int pitch) {
  return describe(address, line_bytes) + ((ulong)(pitch - 8) * (line_bytes / 16) << 32);
}

FUNCTION void begin_products() {
  asm volatile(SM90A "wgmma.fence.sync.aligned;" ::: "memory");
}

FUNCTION void commit_products() {
  asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for this warp's products, except those of the last `pending` commits.
#define AWAIT_PRODUCTS(pending) \
  asm volatile(SM90A "wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

// Two 8 x 8 matrices, of which each lane holds two neighbouring halves. The first 16 lanes each give the
// address of one line.
FUNCTION void store_matrices(uint address, uint first, uint second) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(address), "r"(first),
               "r"(second)
               : "memory");
}

// wgmma and the copy engine reach local memory by a path of their own, and see other stores after this.
FUNCTION void share_local_stores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A barrier's phase ends when `arrivals` have come, and all the bytes that they have announced.
FUNCTION void create_barrier(uint barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

FUNCTION void arrive(uint barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

FUNCTION void arrive_and_announce(uint barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Waits for the end of a phase, which must be the present one or the one before. The first is number 0, and
// number -1 counts as ended.
FUNCTION void await_phase(uint barrier, uint phase) {
  asm volatile(
      "{ .reg .pred has_ended; again: mbarrier.try_wait.parity.shared::cta.b64 has_ended, [%0], %1; "
      "@!has_ended bra again; }" ::"r"(barrier),
      "r"(phase % 2)
      : "memory");
}

// For a whole warpgroup.
#define GIVE_UP_REGISTERS(kept) asm volatile(SM90A "setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kept))
#define TAKE_REGISTERS(total) asm volatile(SM90A "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(total))

// A tensor map describes a tensor of bytes, and the box of it that one copy moves. It is drafted in local
// memory, from zeros, since only CUDA's driver could make one on the host. Axis 0 is contiguous.
#define MAP_BYTES 128
#define SET_MAP(field) SM90A "tensormap.replace.tile." field ".shared::cta.b1024."
// A box takes `box` elements of the axis, `step` apart.
#define SET_MAP_AXIS(draft, axis, size, box, step)                                                           \
  asm volatile(SET_MAP("global_dim") "b32 [%0], %1, %2;\n" SET_MAP("box_dim") "b32 [%0], %1, %3;\n" SET_MAP( \
                   "element_stride") "b32 [%0], %1, %4;" ::"r"(draft),                                       \
               "n"(axis), "r"(size), "r"((box) * (step)), "r"(step)                                          \
               : "memory")
#define SET_MAP_STRIDE(draft, axis, bytes)                                                 \
  asm volatile(SET_MAP("global_stride") "b64 [%0], %1, %2;" ::"r"(draft), "n"((axis) - 1), \
               "l"((long)(bytes))                                                          \
               : "memory")

// Its boxes arrive in lines of 64 or 128 bytes, with wgmma's swizzle.
FUNCTION void start_map(uint draft, GLOBAL const uchar* start, int rank, int line_bytes) {
  asm volatile(SET_MAP("global_address") "b64 [%0], %1;" ::"r"(draft), "l"(start) : "memory");
  asm volatile(SET_MAP("rank") "b32 [%0], %1;" ::"r"(draft), "r"(rank - 1) : "memory");
  if (line_bytes == 64) asm volatile(SET_MAP("swizzle_mode") "b32 [%0], 2;" ::"r"(draft) : "memory");
  if (line_bytes == 128) asm volatile(SET_MAP("swizzle_mode") "b32 [%0], 3;" ::"r"(draft) : "memory");
}

// The copy engine reads maps from global memory. A whole warp must call this.
FUNCTION void publish_map(GLOBAL uchar* map, uint draft) {
  asm volatile(SM90A
               "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
               "[%0], [%1], 128;" ::"l"(map),
               "r"(draft)
               : "memory");
  asm volatile(SM90A "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
  // Some assemblers let a copy overtake that fence, but not this wait.
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

FUNCTION void prefetch_map(GLOBAL const uchar* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// These take the coordinates of the box's first element. What lies outside arrives as
// zeros.
FUNCTION void copy_box_of_rank_2(uint destination, GLOBAL const uchar* map, int byte, int index,
                                 uint barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];" ::"r"(destination),
      "l"(map), "r"(byte), "r"(index), "r"(barrier)
      : "memory");
}

FUNCTION void copy_box_of_rank_4(uint destination, GLOBAL const uchar* map, int byte, int x, int y, int image,
                                 uint barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(destination),
      "l"(map), "r"(byte), "r"(x), "r"(y), "r"(image), "r"(barrier)
      : "memory");
}

FUNCTION void copy_box_of_rank_5(uint destination, GLOBAL const uchar* map, int byte, int x, int y, int z,
                                 int image, uint barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(destination),
      "l"(map), "r"(byte), "r"(x), "r"(y), "r"(z), "r"(image), "r"(barrier)
      : "memory");
}
