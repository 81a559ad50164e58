// Intel's XMX, in sub-groups of 8 or 16. A lane holds the whole depth of its row, and an equal share of the
// depth of eight columns.

#define UNIT_ROWS TEAM
#define UNIT_COLUMNS 8

typedef int8 row_fragment;
#if TEAM == 8
typedef int share_of_depth;
typedef int8 column_fragment;
#else
typedef short share_of_depth;
typedef short8 column_fragment;
#endif

// Older compilers know the function, but do not declare it.
#ifdef __OPENCL_VERSION__
float8 __attribute__((overloadable)) intel_sub_group_f16_f16_matrix_mad_k16(column_fragment, int8, float8);
#endif

FUNCTION row_fragment load_rows(LOCAL const uint4* own_line, int lane) {
  return vload8(0, (LOCAL const int*)own_line);
}

FUNCTION column_fragment load_columns(LOCAL const uint4* lines, int pitch, int lane) {
  column_fragment columns;
  UNROLL for (int line = 0; line < UNIT_COLUMNS; ++line) {
    columns[line] = ((LOCAL const share_of_depth*)(lines + line * pitch))[lane];
  }
  return columns;
}

FUNCTION pack multiply_fragments(row_fragment rows, column_fragment columns, pack sums) {
  float8 eight;
  EACH_LANE eight[lane] = LANE(sums);
  eight = intel_sub_group_f16_f16_matrix_mad_k16(columns, rows, eight);
  EACH_LANE LANE(sums) = eight[lane];
  return sums;
}
