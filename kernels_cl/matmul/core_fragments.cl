// AMD's and Intel's matrix units: f16 tiles pass through local memory, and each team of work-items sums a
// PART_ROWS x PART_COLUMNS block. The next tile is read into registers while the present one is multiplied.
//
// A file of units/ multiplies UNIT_ROWS x UNIT_COLUMNS over a depth of 16. These instructions give a lane a
// run of one column, so the units compute the transposed product. That leaves each lane with one pack of one
// row.

#define OWN_ROWS (PART_ROWS / UNIT_ROWS)
#define OWN_PACKS (PART_COLUMNS / UNIT_COLUMNS)
#define TEAMS_ACROSS (TILE_COLUMNS / PART_COLUMNS)

FUNCTION int team_row() {
  return LOCAL_INDEX / TEAM / TEAMS_ACROSS * PART_ROWS;
}
FUNCTION int team_column() {
  return LOCAL_INDEX / TEAM % TEAMS_ACROSS * PART_COLUMNS;
}
FUNCTION int own_row(int index) {
  return team_row() + index * UNIT_ROWS + LOCAL_INDEX % UNIT_ROWS;
}
FUNCTION int own_column(int index) {
  return team_column() + index * UNIT_COLUMNS + LOCAL_INDEX % TEAM / UNIT_ROWS * LANES;
}

// A line is a row of the left matrix or a column of the right one, in chunks of eight halves. The spare chunk
// spreads the lines over the banks.
#define CHUNKS (TILE_DEPTH / 8)
#define PITCH (CHUNKS + 1)
#define STAGE_CHUNKS ((TILE_ROWS + TILE_COLUMNS) * PITCH)
#define LINES_PER_PASS (GROUP_SIZE / CHUNKS)
#define LEFT_PASSES (TILE_ROWS / LINES_PER_PASS)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)

FUNCTION void multiply_stage(LOCAL const uint4* left, LOCAL const uint4* right,
                             pack sums[OWN_ROWS][OWN_PACKS]) {
  const int lane = LOCAL_INDEX % TEAM;
  UNROLL for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
    column_fragment columns[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      columns[index] =
          load_columns(right + (team_column() + index * UNIT_COLUMNS) * PITCH + chunk, PITCH, lane);
    }
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      const row_fragment rows = load_rows(left + own_row(row) * PITCH + chunk, lane);
      UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
        sums[row][index] = multiply_fragments(rows, columns[index], sums[row][index]);
      }
    }
  }
}

FUNCTION void multiply(const arguments* args, tile own, LOCAL uint4* scratch,
                       pack sums[OWN_ROWS][OWN_PACKS]) {
  const int line = LOCAL_INDEX / CHUNKS;
  const int chunk = LOCAL_INDEX % CHUNKS;
  position rows[LEFT_PASSES];
  int columns[RIGHT_PASSES];
  uint4 next_left[LEFT_PASSES];
  uint4 next_right[RIGHT_PASSES];
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    rows[pass] = locate_tile_row(args, own, line + pass * LINES_PER_PASS);
    next_left[pass] = left_chunk(args, own, rows[pass], own.depth + chunk * 8);
  }
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    columns[pass] = locate_tile_column(args, own, line + pass * LINES_PER_PASS);
    next_right[pass] = right_chunk(args, columns[pass], own.depth + chunk * 8);
  }

  // Two stages alternate, so one barrier an iteration is enough.
  NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    LOCAL uint4* left = scratch + iteration % 2 * STAGE_CHUNKS;
    LOCAL uint4* right = left + TILE_ROWS * PITCH;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass)
        left[(line + pass * LINES_PER_PASS) * PITCH + chunk] = next_left[pass];
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass)
        right[(line + pass * LINES_PER_PASS) * PITCH + chunk] = next_right[pass];
    BARRIER();

    // The last iteration fetches its own tile again, which is cheaper than a branch.
    const int depth = own.depth + min(iteration + 1, ITERATIONS - 1) * TILE_DEPTH + chunk * 8;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) next_left[pass] =
        left_chunk(args, own, rows[pass], depth);
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) next_right[pass] =
        right_chunk(args, columns[pass], depth);
    multiply_stage(left, right, sums);
  }
}
