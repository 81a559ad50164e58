// What a GPU's work-item does with its sums. The core leaves it with OWN_ROWS x OWN_PACKS packs of them, and
// says where in the tile they lie.

// The twin's packs follow those of the product's own weights.
#if HAS_TWIN
#define RESULT_PACKS (OWN_PACKS / 2)
#define SUMS_AT(row, index) sums[row][index], sums[row][(index) + RESULT_PACKS]
#else
#define RESULT_PACKS OWN_PACKS
#define SUMS_AT(row, index) sums[row][index]
#endif

// The epilogue fetches the operands of a block of packs before it stores the first, to hide their latency.
#ifdef cl_intel_subgroups
// Intel's compiler would not unroll the loops over a block, and so keep the sums in memory.
#define FETCHED_ROWS 1
#define FETCHED_PACKS 1
#elif INTEGER_SUMS
// The rows of a block share the scales and offsets, which outweigh their bytes.
#define FETCHED_ROWS (IS_PERSISTENT && OWN_ROWS % 4 == 0 ? 4 : OWN_ROWS % 2 == 0 ? 2 : 1)
#define FETCHED_PACKS (OWN_PACKS % 2 == 0 && LANES <= 8 ? 2 : 1)
#elif IS_PERSISTENT
// Few registers are left beside the sums.
#define FETCHED_ROWS OWN_ROWS
#define FETCHED_PACKS (OWN_ROWS == 2 && RESULT_PACKS % 2 == 0 ? 2 : 1)
#elif defined(SLICES)
// The registers of one iteration's terms are free.
#define FETCHED_ROWS OWN_ROWS
#define FETCHED_PACKS OWN_PACKS
#elif TEAM == 1
// Other GPUs would lose occupancy to the registers for all rows.
#define FETCHED_ROWS (PTX_ARCHITECTURE ? OWN_ROWS : 4)
#define FETCHED_PACKS OWN_PACKS
#else
#define FETCHED_ROWS 1
#define FETCHED_PACKS OWN_PACKS
#endif

FUNCTION void clear(sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = zero_sums();
  }
}

// A pack's place in the step's space. One that lies outside takes the place of another, and is not stored.
typedef struct {
  int row, column, count;
  bool exists;
} pack_place;

FUNCTION pack_place place_of_pack(const arguments* args, tile own, int row_index, int pack_index) {
  const int row = row_of_line(args, own, own_row(row_index));
  const bool has_column = COLUMNS_FILL_TILES || own.column + own_column(pack_index) < COLUMNS;
  const int column = has_column ? own.column + own_column(pack_index) : 0;
  const pack_place place = {own.batch * ROWS_PER_BATCH + min(row, args->rows - 1),
                            own.batch * COLUMNS_PER_BATCH + column, lanes_left(COLUMNS - column),
                            has_column && row < args->rows};
  return place;
}

// No store stands between these loads, so they are all in flight together, beside the first tiles.
FUNCTION void start_sums(const arguments* args, tile own, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
#if HAS_ADDENDS
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      const pack_place place = place_of_pack(args, own, row, index);
      sums[row][index] = addends(fetch(args, place.row, 0, place.column, place.count));
    }
  }
#else
  clear(sums);
#endif
}

// The epilogue's large operands travel while the tile is multiplied.
FUNCTION void request_operands(const arguments* args, tile own) {
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int index = 0; index < RESULT_PACKS; ++index) {
      const pack_place place = place_of_pack(args, own, row, index);
      prefetch_operands(args, place.row, place.column, place.count);
    }
  }
}

FUNCTION void finish_block(const arguments* args, tile own, int first_row, int first_pack,
                           sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  fetched operands[FETCHED_ROWS][FETCHED_PACKS];
  UNROLL for (int row = 0; row < FETCHED_ROWS; ++row) {
    UNROLL for (int index = 0; index < FETCHED_PACKS; ++index) {
      const pack_place place = place_of_pack(args, own, first_row + row, first_pack + index);
      operands[row][index] = fetch(args, place.row, 0, place.column, place.count);
    }
  }
  UNROLL for (int row = 0; row < FETCHED_ROWS; ++row) {
    UNROLL for (int index = 0; index < FETCHED_PACKS; ++index) {
      if (place_of_pack(args, own, first_row + row, first_pack + index).exists)
        finish(args, operands[row][index], SUMS_AT(first_row + row, first_pack + index));
    }
  }
}

FUNCTION void finish_tile(const arguments* args, tile own, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int index = 0; index < RESULT_PACKS; index += FETCHED_PACKS) {
    UNROLL for (int row = 0; row < OWN_ROWS; row += FETCHED_ROWS) finish_block(args, own, row, index, sums);
  }
}
