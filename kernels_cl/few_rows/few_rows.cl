// A product of up to 16 rows, which reads each weight once and so runs at the speed of memory. A *tile* is 16
// lines of weights: those of 16 columns, or of eight columns and their twins. SPLIT teams of 32 work-items
// share its depth. In each of a team's STEPS, four work-items take neighbouring chunks from each of two
// lines.

#define TILE_COLUMNS (HAS_TWIN ? 8 : 16)
#define GROUP_TILES (GROUP_SIZE / 32 / SPLIT)
#define GROUP_COLUMNS (GROUP_TILES * TILE_COLUMNS)
#define OWN_TILE (LOCAL_INDEX / 32 / SPLIT)
#define OWN_SHARE (LOCAL_INDEX / 32 % SPLIT)
#define OWN_LINE (LOCAL_INDEX % 32 / 4)
#define OWN_RESULTS ((ROWS * GROUP_COLUMNS + GROUP_SIZE - 1) / GROUP_SIZE)

FUNCTION int chunk_of_step(int step) {
  return (OWN_SHARE * STEPS + step) * 4 + LOCAL_INDEX % 4;
}

// A tile's columns are two runs of eight, which lie RUN_DISTANCE apart if its followers pair them.
FUNCTION int column_at(const arguments* args, uint place_in_group) {
  const uint place = GROUP_INDEX * GROUP_COLUMNS + place_in_group;
  if (RUN_DISTANCE == 8) return place;
  const uint in_period = place % (2 * RUN_DISTANCE);
  return place - in_period + in_period / 16 * 8 + place / 8 % 2 * RUN_DISTANCE + place % 8;
}

// A column beyond the last repeats that.
FUNCTION GLOBAL const uchar* find_line(const arguments* args, int line) {
  const int column = column_at(args, OWN_TILE * TILE_COLUMNS + (line * 8 + OWN_LINE) % TILE_COLUMNS);
  return (HAS_TWIN && line == 1 ? TWIN : args->right) + (long)min(column, COLUMNS - 1) * LINE_BYTES;
}

FUNCTION void load_batch(const arguments* args, chunk batch[BATCH][2], int first_step) {
  UNROLL for (int step = 0; step < BATCH; ++step) {
    UNROLL for (int line = 0; line < 2; ++line) {
      batch[step][line] = load_chunk(find_line(args, line), chunk_of_step(first_step + step));
    }
  }
}

FUNCTION void multiply_batch(const arguments* args, float sums[2][OWN_SUMS], chunk batch[BATCH][2],
                             int first_step, LOCAL const uint4* staged) {
  UNROLL for (int step = 0; step < BATCH; ++step) {
    UNROLL for (int piece = 0; piece < CHUNK_PIECES; ++piece) {
      UNROLL for (int read = 0; read * READ_ROWS < ROWS; ++read) {
        if (read * READ_ROWS >= ROW_COUNT) continue;
        const int row = min(row_of_read(read), ROW_COUNT - 1);
        multiply_piece(sums, read, batch[step], piece,
                       left_piece(args, staged, row, chunk_of_step(first_step + step), piece));
      }
    }
  }
}

FUNCTION int place_of_part(int part, int row, int tile, int line) {
  return ((part * ROWS + row) * GROUP_TILES + tile) * 16 + line;
}

FUNCTION void store_parts(float sums[2][OWN_SUMS], LOCAL float* parts) {
  UNROLL for (int sum = 0; sum < OWN_SUMS; ++sum) {
    if (row_of_sum(sum) >= ROWS) continue;
    UNROLL for (int line = 0; line < 2; ++line) {
      parts[place_of_part(OWN_SHARE * TEAM_PARTS + OWN_PART, row_of_sum(sum), OWN_TILE,
                          line * 8 + OWN_LINE)] = sums[line][sum];
    }
  }
}

FUNCTION pack add_parts(LOCAL const float* parts, int row, int tile, int line) {
  float sum = parts[place_of_part(0, row, tile, line)];
  UNROLL for (int part = 1; part < SPLIT * TEAM_PARTS; ++part) sum +=
      parts[place_of_part(part, row, tile, line)];
  return splat(sum);
}

// One of the results that a work-item finishes.
typedef struct {
  int row;
  int place;  // Among the work-group's columns.
  int column;
  bool exists;
} point;

// The first belongs to the team of this number.
FUNCTION point own_point(const arguments* args, int index, int first_team) {
  const uint number =
      index * GROUP_SIZE + (LOCAL_INDEX + GROUP_SIZE - first_team * 32 % GROUP_SIZE) % (uint)GROUP_SIZE;
  const int row = number / GROUP_COLUMNS;
  const int column = column_at(args, number % GROUP_COLUMNS);
  const point own = {row, (int)(number % GROUP_COLUMNS), column, row < ROW_COUNT && column < COLUMNS};
  return own;
}

// Each starts with a team of its own, so that they wait for their operands side by side.
#define RUN_FOLLOWER(name, number, first, count)                                           \
  UNROLL for (int index = 0; index < OWN_RESULTS; ++index) {                               \
    const point own = own_point(args, index, number);                                      \
    if (own.exists && own.column >= first && own.column < first + count)                   \
      name##finish(args, name##fetch(args, own.row* count + own.column - first, 0, 0, 1)); \
  }

KERNEL void few_rows(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  LOCAL uint4* const staged = scratch;
  LOCAL float* const parts = (LOCAL float*)(staged + STAGED_PIECES);
  LOCAL float* const totals = parts + place_of_part(SPLIT * TEAM_PARTS, 0, 0, 0);

  // The first weights arrive while the launch before this one ends.
  chunk batch[BATCH][2];
  request_left(args);
  load_batch(args, batch, 0);
  send_weights_ahead(args);
  await_earlier_launches();

  fetched operands[OWN_RESULTS];
  UNROLL for (int index = 0; index < OWN_RESULTS; ++index) {
    const point own = own_point(args, index, 0);
    operands[index] = fetch(args, min(own.row, ROW_COUNT - 1), 0, min(own.column, COLUMNS - 1), 1);
  }
#if STAGES_LEFT
  stage_left(args, staged, totals);
  BARRIER();
#endif

  float sums[2][OWN_SUMS] = {{0.0f}};
  NO_UNROLL for (int step = BATCH; step < STEPS; step += BATCH) {
    multiply_batch(args, sums, batch, step - BATCH, staged);
    load_batch(args, batch, step);
  }
  multiply_batch(args, sums, batch, STEPS - BATCH, staged);
  store_parts(sums, parts);
  BARRIER();

  UNROLL for (int index = 0; index < OWN_RESULTS; ++index) {
    const point own = own_point(args, index, 0);
    if (!own.exists) continue;
    const int tile = own.place / TILE_COLUMNS;
    const int line = own.place % TILE_COLUMNS;
#if HAS_TWIN
    finish(args, operands[index], add_parts(parts, own.row, tile, line),
           add_parts(parts, own.row, tile, line + 8));
#else
    finish(args, operands[index], add_parts(parts, own.row, tile, line));
#endif
  }
  if (HAS_FOLLOWERS) GLOBAL_BARRIER();
  EACH_FOLLOWER(RUN_FOLLOWER)
}
