// A CPU device's work-item keeps TILE_ROWS x OWN_PACKS vectors of sums in registers, streams the weights past
// them and broadcasts the inputs; there are no barriers and no copies.

FUNCTION bool has_column(const arguments* args, int column) {
  return COLUMNS_FILL_TILES || column < COLUMNS;
}

// Where the weights of one of the tile's packs lie. Packs past the end repeat the first one. The loops call
// this themselves: given a strip, they would be compiled for every type and pattern before they are inlined.
FUNCTION strip pack_strip(const arguments* args, int batch, int first_column, int index) {
  const int column = first_column + (has_column(args, first_column + index * LANES) ? index * LANES : 0);
  return right_strip(args, right_batch(args, batch) / (INTEGER_SUMS ? 4 : 1),
                     batch * COLUMNS_PER_BATCH + column,
                     RIGHT_HAS_TAIL ? LANES : lanes_left(COLUMNS - column));
}

// The start from which a strip finds the weights of one step in a run of features. What is added here is
// known to the compiler if it can be, and so costs the loops no instruction.
FUNCTION GLOBAL const uchar* weights_of_step(const arguments* args, int run_depth, int step) {
#ifdef FEATURE_PITCH
  const long place = (long)right_depth(args, run_depth) + (long)step * FEATURE_PITCH;
#else
  const long place = right_depth(args, run_depth + step);
#endif
  return args->right + place * bytes_of(RIGHT_TYPE);
}

FUNCTION sum_pack load_weights(GLOBAL const uchar* start, strip columns) {
#if INTEGER_SUMS
  GLOBAL const int* words = (GLOBAL const int*)start;
  if (is_run(columns)) return *(GLOBAL const unaligned_ints*)(words + place_of(columns, 0));
  sum_pack weights = 0;
  UNROLL_LANES for (int lane = 0; lane < columns.count; ++lane) weights[lane] =
      words[place_of(columns, lane)];
  return weights;
#else
  return load(start, columns);
#endif
}

// One pack of a step's weights. If PACKS_TOGETHER, they share one register for their address.
FUNCTION sum_pack weights_of_pack(const arguments* args, GLOBAL const uchar* start, int batch,
                                  int first_column, int index) {
  const strip columns = pack_strip(args, batch, first_column, PACKS_TOGETHER ? 0 : index);
  return load_weights(start + (PACKS_TOGETHER ? index * LANES * bytes_of(columns.type) : 0), columns);
}

// LLVM would put off the sums until it has made the loads of several steps, and so run out of registers.
FUNCTION sum_pack in_order(sum_pack sum) {
#if !REFUSES_ASSEMBLY && (LANES == 16 && defined(__AVX512F__) || LANES == 8 && defined(__AVX__))
  __asm__ volatile("" : "+v"(sum));
#endif
  return sum;
}

FUNCTION void clear_tile(sum_pack sums[TILE_ROWS][OWN_PACKS]) {
  UNROLL for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = zero_sums();
  }
}
