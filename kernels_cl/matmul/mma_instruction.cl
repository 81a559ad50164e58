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
