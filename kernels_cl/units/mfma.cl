// AMD's CDNA: waves of 64, of which each quarter holds four of the depth and four of the sums. Two
// instructions make a pack, so their columns alternate in fours.

#define UNIT_ROWS 16
#define UNIT_COLUMNS 32

typedef HALF row_fragment __attribute__((vector_size(8)));
typedef float four_sums __attribute__((vector_size(16)));
typedef struct {
  row_fragment halves[2];
} column_fragment;

FUNCTION row_fragment load_rows(LOCAL const uint4* own_line, int lane) {
  return ((LOCAL const row_fragment*)own_line)[lane / 16];
}

FUNCTION column_fragment load_columns(LOCAL const uint4* lines, int pitch, int lane) {
  const int line = lane % 16 / 4 * 8 + lane % 4;
  const column_fragment columns = {
      {load_rows(lines + line * pitch, lane), load_rows(lines + (line + 4) * pitch, lane)}};
  return columns;
}

FUNCTION pack multiply_fragments(row_fragment rows, column_fragment columns, pack sums) {
  UNROLL for (int part = 0; part < 2; ++part) {
    float* own = &AT(sums, part * 4);
    four_sums four = {own[0], own[1], own[2], own[3]};
    four = __builtin_amdgcn_mfma_f32_16x16x16f16(columns.halves[part], rows, four, 0, 0, 0);
    UNROLL for (int index = 0; index < 4; ++index) own[index] = four[index];
  }
  return sums;
}
