// NVIDIA's matrix instructions and asynchronous copies, from Ampere on. Addresses are those of local memory.

// Writes zeros, and reads nothing, if the chunk does not exist.
FUNCTION void copy_chunk(uint destination, GLOBAL const uchar* data, int place, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination),
               "l"((GLOBAL const ushort*)data + place), "r"(exists ? 16 : 0));
}

FUNCTION void commit_copies() {
  asm volatile("cp.async.commit_group;");
}

// Waits until this work-item's copies have landed, except those of the last `pending` commits.
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

FUNCTION void synchronise_warp() {
  asm volatile("bar.warp.sync -1;" ::: "memory");
}

// Four 8 x 8 matrices; each lane gives the address of one of their lines.
FUNCTION void load_matrices(uint fragment[4], uint address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(address));
}

FUNCTION void load_transposed_matrices(uint fragment[4], uint address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(address));
}

// One mma.sync: 16 rows by 8 columns over a depth of 16. A lane holds two neighbouring sums of the rows
// `lane / 4` (upper) and `lane / 4 + 8` (lower).
FUNCTION void multiply_fragments(float upper[2], float lower[2], const uint left[4], uint right_first,
                                 uint right_second) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_first), "r"(right_second));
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
