// Staged rows by weights in records, TOGETHER of them at a time. A *run* is LANES bytes of one block's codes.
// The lanes share a column's depth, and are added up at the end.

#define RUNS (ROW_PACKS / BYTE_CODES)
#define RUN_CODES (LANES * BYTE_CODES)

// Halves are widened as a vector, since single ones are converted in software.
FUNCTION pack spread_real(GLOBAL const uchar* data, int type, int place) {
  if (type != TYPE_F16) return splat(read_real(data, type, place));
  const VECTOR(ushort) bits = ((GLOBAL const ushort*)data)[place];
  return VECTOR(vload_half)(0, (const half*)&bits);
}

FUNCTION void decode_bytes(GLOBAL const uchar* record, uint run, pack weights[BYTE_CODES]) {
  const encoding form = right_encoding;
  const int block = run * RUN_CODES / form.block;
  const pack scale = spread_real(record + form.scales_start, form.scale_type, block);
  const pack zero_point = form.has_zero_points
                              ? spread_real(record + form.zero_points_start, form.zero_point_type, block)
                              : splat(zero_point_of(record, form, block));
  const VECTOR(int) bytes = VECTOR(convert_int)(VECTOR(vload)(run, record));
  UNROLL for (int part = 0; part < BYTE_CODES; ++part) {
    const VECTOR(int) codes = bytes >> part * form.bits;
#if LANES == 16 && BYTE_CODES == 2 && defined(__AVX512F__)
    // One register holds all the weights that the block can have, and a lane's low bits choose among them.
    const pack levels = (pack)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    weights[part] = __builtin_ia32_permvarsf512((levels - zero_point) * scale, codes);
#else
    weights[part] = (VECTOR(convert_float)(codes & ((1 << form.bits) - 1)) - zero_point) * scale;
#endif
  }
}

// Columns past the end repeat the last one.
FUNCTION void multiply_records(GLOBAL const uchar* records, LOCAL const pack* staged, int first_column,
                               int last_column, pack sums[ROWS][TOGETHER]) {
  const int pace = (TOGETHER * right_encoding.row_bytes + RUNS - 1) / RUNS;
  NO_UNROLL for (int run = 0; run < RUNS; ++run) {
    UNROLL for (int ahead = 0; ahead < pace; ahead += CACHE_LINE_BYTES) {
      prefetch_line(record_at(records, right_encoding, first_column) + (long)run * pace + ahead +
                    AHEAD_BYTES);
    }
    UNROLL for (int index = 0; index < TOGETHER; ++index) {
      const int column = COLUMNS_FILL_PACKS ? first_column + index : min(first_column + index, last_column);
      pack weights[BYTE_CODES];
      decode_bytes(record_at(records, right_encoding, column), run, weights);
      UNROLL for (int part = 0; part < BYTE_CODES; ++part) {
        UNROLL for (int row = 0; row < ROWS; ++row) {
          sums[row][index] += staged[row * ROW_PACKS + run * BYTE_CODES + part] * weights[part];
        }
      }
    }
  }
}

// Lane n of the result is the sum of pack n.
FUNCTION pack sums_of_lanes(pack parts[LANES]) {
  UNROLL for (int pair = 0; pair < LANES - 1; ++pair) {
    const pack first = parts[2 * pair % LANES];
    const pack second = parts[(2 * pair + 1) % LANES];
    parts[pair] = even_lanes(first, second) + odd_lanes(first, second);
  }
  return parts[LANES - 2];
}

FUNCTION void multiply(const arguments* args, GLOBAL const uchar* records, LOCAL const pack* staged,
                       int first_column, pack sums[ROWS][1]) {
  pack parts[ROWS][LANES];
  NO_UNROLL for (int first = 0; first < LANES; first += TOGETHER) {
    pack running[ROWS][TOGETHER];
    UNROLL for (int each = 0; each < ROWS * TOGETHER; ++each) running[each / TOGETHER][each % TOGETHER] =
        splat(0.0f);
    multiply_records(records, staged, first_column + first, COLUMNS - 1, running);
    UNROLL for (int row = 0; row < ROWS; ++row) {
      UNROLL for (int index = 0; index < TOGETHER; ++index) parts[row][first + index] = running[row][index];
    }
  }
  NO_UNROLL for (int row = 0; row < ROWS; ++row) sums[row][0] = sums_of_lanes(parts[row]);
}
