// NVIDIA's matrix unit, the same to its users from Turing on. Turing has no asynchronous copies, and an
// instruction of half the depth.

#if PTX_ARCHITECTURE < 80
FUNCTION void commit_copies() {}
#define AWAIT_COPIES(pending)
#endif

// Writes zeros, and reads nothing, if the chunk does not exist.
FUNCTION void copy_chunk(uint destination, GLOBAL const uchar* source, bool exists) {
#if PTX_ARCHITECTURE >= 80
  start_copy(destination, source, exists ? 16 : 0);
#else
  store_shared(destination, read_chunk(source, exists));
#endif
}

// 16 rows by 8 columns over 32 bytes of depth. A lane holds two neighbouring sums of the rows `lane / 4`
// (upper) and `lane / 4 + 8` (lower).
FUNCTION void multiply_fragments(sum_type upper[2], sum_type lower[2], const uint left[4], uint right_first,
                                 uint right_second) {
#if PTX_ARCHITECTURE >= 80 && INTEGER_SUMS
  mma_m16n8k32(upper, lower, left, right_first, right_second);
#elif PTX_ARCHITECTURE >= 80
  mma_m16n8k16(upper, lower, left, right_first, right_second);
#elif INTEGER_SUMS
  mma_m8n8k16(upper, left[0], right_first);
  mma_m8n8k16(lower, left[1], right_first);
  mma_m8n8k16(upper, left[2], right_second);
  mma_m8n8k16(lower, left[3], right_second);
#else
  mma_m16n8k8(upper, lower, left, right_first);
  mma_m16n8k8(upper, lower, left + 2, right_second);
#endif
}

// The matrix instructions give a work-item two neighbouring columns in every block of eight. Storing the
// columns in this order makes its pairs in a band of blocks one pack, so the epilogue stores 16 bytes at a
// time with no exchange.
#define BAND (4 * LANES)
FUNCTION int column_in_line(uint line) {
  return line / BAND * BAND + line % 8 / 2 * LANES + line % BAND / 8 * 2 + line % 2;
}

// Sum number `index` (0 to 3) of the instruction's fragment for 16 rows and 8 columns.
#define FRAGMENT_SUM(sums, row_block, column_block, index) \
  AT(sums[(row_block) * 2 + (index) / 2][(column_block) * 8 / BAND], (column_block) * 2 % LANES + (index) % 2)
