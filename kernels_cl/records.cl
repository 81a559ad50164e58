// Decodes weights in blocks. Each row is a record of its codes, its scales and any zero points. A kernel's
// `encoding` is a constant, so each call folds to one path.

typedef struct {
  int bits;
  int block;
  int scale_type;
  bool has_zero_points;
  int zero_point_type;
  int scales_start;
  int zero_points_start;
  int row_bytes;
} encoding;

FUNCTION GLOBAL const uchar* record_at(GLOBAL const uchar* records, encoding form, int row) {
  return records + (long)row * form.row_bytes;
}

FUNCTION float scale_of(GLOBAL const uchar* record, encoding form, int block) {
  return read_real(record + form.scales_start, form.scale_type, block);
}

FUNCTION float zero_point_of(GLOBAL const uchar* record, encoding form, int block) {
  if (!form.has_zero_points) return (float)(1 << (form.bits - 1));
  return read_real(record + form.zero_points_start, form.zero_point_type, block);
}

// As the last digits of 2^23, since the unit that converts integers is slow.
FUNCTION float code_in_word(uint word, encoding form, int index) {
  return as_float(0x4b000000u | (word >> (index * form.bits) & ((1u << form.bits) - 1u))) - 0x1p23f;
}

FUNCTION float decode_one(GLOBAL const uchar* record, encoding form, uint column) {
  const uint in_byte = 8 / form.bits;
  const int block = column / form.block;
  const float code = code_in_word(record[column / in_byte], form, column % in_byte);
  return (code - zero_point_of(record, form, block)) * scale_of(record, form, block);
}

// From a column that is a multiple of LANES. A block is at least as long.
FUNCTION pack decode_run(GLOBAL const uchar* record, encoding form, uint column) {
  const uint in_word = 32 / form.bits;
  const float zero_point = zero_point_of(record, form, column / form.block);
  const float scale = scale_of(record, form, column / form.block);
  GLOBAL const uint* words = (GLOBAL const uint*)record + column / in_word;
  const int first = LANES < in_word ? column % in_word : 0;
  pack values;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    AT(values, lane) =
        (code_in_word(words[lane / in_word], form, first + lane % in_word) - zero_point) * scale;
  }
  return values;
}

// These take the place that a view gives, which counts the codes that would fill all records.

FUNCTION uint codes_between_rows(encoding form) {
  return form.row_bytes * 8 / form.bits;
}

FUNCTION float decode_one_at(GLOBAL const uchar* records, encoding form, uint place) {
  const uint pitch = codes_between_rows(form);
  return decode_one(record_at(records, form, place / pitch), form, place % pitch);
}

FUNCTION pack decode_run_at(GLOBAL const uchar* records, encoding form, uint place) {
  const uint pitch = codes_between_rows(form);
  return decode_run(record_at(records, form, place / pitch), form, place % pitch);
}

FUNCTION pack load_decoded(GLOBAL const uchar* records, encoding form, strip where) {
  if (is_run(where) && (uint)place_of(where, 0) % LANES == 0)
    return decode_run_at(records, form, place_of(where, 0));
  pack values = splat(0.0f);
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) LANES_OF(values)[lane] = decode_one_at(records, form, place_of(where, lane));
  }
  return values;
}
