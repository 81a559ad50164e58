// NVIDIA's matrix unit, the same to its users from Turing on. Turing has no asynchronous copies, and an
// instruction of half the depth.

#if PTX_ARCHITECTURE < 80
FUNCTION void commit_copies() {}
#define AWAIT_COPIES(pending)
#endif

// Writes zeros, and reads nothing, if the chunk does not exist.
FUNCTION void copy_chunk(uint destination, GLOBAL const uchar* data, int place, bool exists) {
#if PTX_ARCHITECTURE >= 80
  start_copy(destination, (GLOBAL const ushort*)data + place, exists ? 16 : 0);
#else
  store_shared(destination, read_halves(data, place, exists));
#endif
}

// 16 rows by 8 columns over a depth of 16. A lane holds two neighbouring sums of the rows `lane / 4` (upper)
// and `lane / 4 + 8` (lower).
FUNCTION void multiply_fragments(float upper[2], float lower[2], const uint left[4], uint right_first,
                                 uint right_second) {
#if PTX_ARCHITECTURE >= 80
  mma_m16n8k16(upper, lower, left, right_first, right_second);
#else
  mma_m16n8k8(upper, lower, left, right_first);
  mma_m16n8k8(upper, lower, left + 2, right_second);
#endif
}

// The matrix instructions give a work-item two neighbouring columns in every eight. Storing the columns in
// this order makes four such pairs one pack of eight, so the epilogue stores 16 bytes at a time with no
// exchange.
FUNCTION int column_in_line(uint line) {
  return line / 32 * 32 + line % 8 / 2 * 8 + line % 32 / 8 * 2 + line % 2;
}

// Sum number `index` (0 to 3) of the instruction's fragment for 16 rows and 8 columns.
#define FRAGMENT_SUM(sums, row_block, column_block, index) \
  AT(sums[(row_block) * 2 + (index) / 2][(column_block) / 4], (column_block) % 4 * 2 + (index) % 2)
