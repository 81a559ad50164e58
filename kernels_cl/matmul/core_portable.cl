// Any GPU: tiles pass through local memory, and each work-item sums a PART_ROWS x PART_COLUMNS block in f32.
// The next tile is read into registers while the present one is multiplied.

#define OWN_ROWS PART_ROWS
#define OWN_PACKS (PART_COLUMNS / LANES)
#define ITEMS_ACROSS (TILE_COLUMNS / PART_COLUMNS)
#define ITEMS_DOWN (TILE_ROWS / PART_ROWS)

// A work-item's block is made of 4 x 4 squares spread over the tile, so that neighbours read neighbours.
FUNCTION int own_row(int index) {
  return (index / 4 * ITEMS_DOWN + LOCAL_INDEX / ITEMS_ACROSS) * 4 + index % 4;
}
FUNCTION int own_column(int index) {
  return (index * ITEMS_ACROSS + LOCAL_INDEX % ITEMS_ACROSS) * 4;
}

// Local tiles are stored depth by depth. The spare elements spread the transposing stores over the banks.
#define LEFT_PITCH (TILE_ROWS + 4)
#define RIGHT_PITCH (TILE_COLUMNS + 4)
#define STAGE_FLOATS (TILE_DEPTH * (LEFT_PITCH + RIGHT_PITCH))

// A work-item fetches one pack of the depth from every LINES_PER_PASS-th row and column.
#define PACKS_PER_LINE (TILE_DEPTH / LANES)
#define LINES_PER_PASS (GROUP_SIZE / PACKS_PER_LINE)
#define LEFT_PASSES (TILE_ROWS / LINES_PER_PASS)
#define RIGHT_PASSES (TILE_COLUMNS / LINES_PER_PASS)

FUNCTION pack left_pack(const arguments* args, tile own, position row, int depth) {
  pack values = splat(0.0f);
#if LEFT_IN_VECTORS
  const position tap = locate_depth(args, own, depth);
  if (has_depth(depth) && is_inside(row, tap))
    values = load_run(args->left, LEFT_TYPE, row.offset + tap.offset);
#else
  EACH_LANE LANE(values) = left_element(args, own, row, depth + lane);
#endif
  return values;
}

FUNCTION pack right_pack(const arguments* args, int column, int depth) {
  pack values = splat(0.0f);
#if RIGHT_IN_VECTORS
  if (has_depth(depth)) values = load_run(args->right, RIGHT_TYPE, column + right_depth(args, depth));
#else
  EACH_LANE LANE(values) = right_element(args, column, depth + lane);
#endif
  return values;
}

FUNCTION pack load_local(LOCAL const float* source) {
  const float4 run = *(LOCAL const float4*)source;
  const pack values = {{run.x, run.y, run.z, run.w}};
  return values;
}

FUNCTION void multiply_stage(LOCAL const float* left, LOCAL const float* right,
                             pack sums[OWN_ROWS][OWN_PACKS]) {
  UNROLL for (int depth = 0; depth < TILE_DEPTH; ++depth) {
    pack columns[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      columns[index] = load_local(right + depth * RIGHT_PITCH + own_column(index));
    }
    UNROLL for (int square = 0; square < OWN_ROWS; square += 4) {
      const pack rows = load_local(left + depth * LEFT_PITCH + own_row(square));
      UNROLL for (int row = 0; row < 4; ++row) {
        UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
          EACH_LANE LANE(sums[square + row][index]) += AT(rows, row) * LANE(columns[index]);
        }
      }
    }
  }
}

FUNCTION void multiply(const arguments* args, tile own, LOCAL uint4* scratch,
                       pack sums[OWN_ROWS][OWN_PACKS]) {
  const int line = LOCAL_INDEX / PACKS_PER_LINE;
  const int depth_in_tile = LOCAL_INDEX % PACKS_PER_LINE * LANES;
  position rows[LEFT_PASSES];
  int columns[RIGHT_PASSES];
  pack next_left[LEFT_PASSES];
  pack next_right[RIGHT_PASSES];
  UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
    rows[pass] = locate_tile_row(args, own, line + pass * LINES_PER_PASS);
    next_left[pass] = left_pack(args, own, rows[pass], own.depth + depth_in_tile);
  }
  UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
    columns[pass] = locate_tile_column(args, own, line + pass * LINES_PER_PASS);
    next_right[pass] = right_pack(args, columns[pass], own.depth + depth_in_tile);
  }

  // Two stages alternate, so one barrier an iteration is enough.
  NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    LOCAL float* left = (LOCAL float*)scratch + iteration % 2 * STAGE_FLOATS;
    LOCAL float* right = left + TILE_DEPTH * LEFT_PITCH;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
      EACH_LANE left[(depth_in_tile + lane) * LEFT_PITCH + line + pass * LINES_PER_PASS] =
          LANE(next_left[pass]);
    }
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
      EACH_LANE right[(depth_in_tile + lane) * RIGHT_PITCH + line + pass * LINES_PER_PASS] =
          LANE(next_right[pass]);
    }
    BARRIER();

    // The last iteration fetches its own tile again, which is cheaper than a branch.
    const int depth = own.depth + min(iteration + 1, ITERATIONS - 1) * TILE_DEPTH + depth_in_tile;
    UNROLL for (int pass = 0; pass < LEFT_PASSES; ++pass) {
      next_left[pass] = left_pack(args, own, rows[pass], depth);
    }
    UNROLL for (int pass = 0; pass < RIGHT_PASSES; ++pass) {
      next_right[pass] = right_pack(args, columns[pass], depth);
    }
    multiply_stage(left, right, sums);
  }
}
