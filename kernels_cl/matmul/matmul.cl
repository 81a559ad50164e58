// Convolution and matrix product on a GPU: loader x core x epilogue. The core leaves each work-item with
// OWN_ROWS x OWN_PACKS packs of sums, and says where in the tile they lie.

// The epilogue fetches the operands of this many packs before it stores the first, to hide their latency.
#define FETCHED_PACKS (OWN_PACKS % 4 == 0 ? 4 : OWN_PACKS % 3 == 0 ? 3 : OWN_PACKS % 2 == 0 ? 2 : 1)

FUNCTION void clear(pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[row][index] = splat(0.0f);
  }
}

FUNCTION void finish_tile(const arguments* args, tile own, pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int first = 0; first < OWN_PACKS; first += FETCHED_PACKS) {
    UNROLL for (int index = 0; index < OWN_ROWS; ++index) {
      const int row = own.row + own_row(index);
      if (row >= args->rows) continue;
      fetched operands[FETCHED_PACKS];
      UNROLL for (int next = 0; next < FETCHED_PACKS; ++next) {
        int column = own.column + own_column(first + next);
        if (COLUMNS % TILE_COLUMNS != 0 && column >= COLUMNS) column = 0;
        operands[next] = fetch(args, own.batch * ROWS_PER_BATCH + row, 0,
                               own.batch * COLUMNS_PER_BATCH + column, lanes_left(COLUMNS - column));
      }
      UNROLL for (int next = 0; next < FETCHED_PACKS; ++next) {
        if (COLUMNS % TILE_COLUMNS != 0 && own.column + own_column(first + next) >= COLUMNS) continue;
        finish(args, operands[next], sums[index][first + next]);
      }
    }
  }
}

KERNEL void matmul(PARAMETERS) {
  DECLARE_ARGUMENTS;
  pack sums[OWN_ROWS][OWN_PACKS];
  clear(sums);
#if ONLY_JOINS
  const tile own = find_tile(args, GROUP_INDEX * SPLIT);
  add_parts(args, own, sums);
#else
  LARGE_LOCAL_STORAGE(scratch);
  const tile own = find_tile(args, GROUP_INDEX);
  multiply(args, own, scratch, sums);
#if SPLIT > 1
  store_part(args, own, sums);
#if JOINS_IN_LAUNCH
  if (!arrives_last(args, own, (LOCAL int*)scratch)) return;
  clear(sums);
  add_parts(args, own, sums);
#else
  return;
#endif
#endif
#endif
  finish_tile(args, own, sums);
}
