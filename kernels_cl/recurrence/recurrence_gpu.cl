// A work-group takes UNITS hidden units of ITEMS batch items in one direction, and keeps as many of its
// weights as it can in registers and local memory. If it has all units, or its cluster has, it goes through
// all steps. Otherwise each step is a launch, and the states pass through the workspace.
//
// The weights lie in blocks of BLOCK columns. A task is one chunk of 16 bytes in every PARTS-th row of them.

#define IS_WHOLE (UNITS == HIDDEN)
#define TAKES_ONE_STEP (UNITS * CLUSTER_SIZE < HIDDEN)
#define CHUNK (HAS_HALVES ? 8 : 4)
#define CHUNKS_PER_BLOCK (BLOCK / CHUNK)
#define COLUMNS ((GATES * UNITS + BLOCK - 1) / BLOCK * BLOCK)
#define TASKS (COLUMNS / CHUNK * PARTS)
#define ROWS ((HIDDEN + PARTS - 1) / PARTS)
#define STATE_PITCH (ROWS * PARTS)
#define SPOTS ((ITEMS * UNITS + GROUP_SIZE - 1) / GROUP_SIZE)

FUNCTION void share(LOCAL float* place, float value) {
  UNROLL for (int member = 0; member < CLUSTER_SIZE; ++member) store_in_member(member, place, value);
}

typedef struct {
  int column;  // Among the work-group's.
  int part;
  GLOBAL const uint4* weights;
} task;

FUNCTION task task_at(const arguments* args, int number, int direction, int first_unit) {
  task own;
  own.column = (number / (CHUNKS_PER_BLOCK * PARTS) * CHUNKS_PER_BLOCK + number % CHUNKS_PER_BLOCK) * CHUNK;
  own.part = number / CHUNKS_PER_BLOCK % PARTS;
  const int column = IS_WHOLE ? own.column : own.column / UNITS * HIDDEN + first_unit + own.column % UNITS;
  const int start =
      direction * WEIGHTS_PITCH + column / BLOCK * (BLOCK * HIDDEN) + own.part * BLOCK + column % BLOCK;
  own.weights = (GLOBAL const uint4*)args->weights + start / CHUNK;
  return own;
}

FUNCTION uint4 weights_in_row(task own, int row) {
  uint4 chunk = {0, 0, 0, 0};
  if (HIDDEN % PARTS == 0 || row * PARTS + own.part < HIDDEN)
    chunk = own.weights[row * (PARTS * CHUNKS_PER_BLOCK)];
  return chunk;
}

FUNCTION void add_row(float totals[ITEMS][CHUNK], uint4 chunk, LOCAL const float* states) {
  const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  UNROLL for (int item = 0; item < ITEMS; ++item) {
    const float state = states[item * STATE_PITCH];
    UNROLL for (int index = 0; index < CHUNK; ++index) {
      const uint word = words[index * 4 / CHUNK];
      const float weight = !HAS_HALVES ? as_float(word) : index % 2 == 0 ? low_half(word) : high_half(word);
      totals[item][index] = fma(weight, state, totals[item][index]);
    }
  }
}

// The compiler would widen the halves before the first step, even if it has too few registers for that.
FUNCTION uint4 as_unknown(uint4 chunk) {
#if PTX_ARCHITECTURE && STAYS_PACKED
  uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  UNROLL for (int index = 0; index < 4; ++index) asm volatile("" : "+r"(words[index]));
  const uint4 same = {words[0], words[1], words[2], words[3]};
  return same;
#else
  return chunk;
#endif
}

// `held` and `cached` have the task's first rows.
FUNCTION void multiply(task own, const uint4* held, LOCAL const uint4* cached, LOCAL const float* states,
                       LOCAL float* sums) {
  float totals[ITEMS][CHUNK];
  UNROLL for (int index = 0; index < ITEMS * CHUNK; ++index) totals[index / CHUNK][index % CHUNK] = 0.0f;
  states += own.part;
  UNROLL for (int row = 0; row < HELD_ROWS; ++row)
      add_row(totals, as_unknown(held[row]), states + row * PARTS);
  _Pragma("unroll 4") for (int row = 0; row < CACHED_ROWS; ++row) {
    add_row(totals, cached[row * TASKS], states + (HELD_ROWS + row) * PARTS);
  }
  _Pragma("unroll 8") for (int row = HELD_ROWS + CACHED_ROWS; row < ROWS; ++row) {
    add_row(totals, weights_in_row(own, row), states + row * PARTS);
  }
  UNROLL for (int index = 0; index < ITEMS * CHUNK; ++index) {
    sums[(own.part * ITEMS + index / CHUNK) * SUMS_PITCH + own.column + index % CHUNK] =
        totals[index / CHUNK][index % CHUNK];
  }
}

FUNCTION pack sum_of_parts(LOCAL const float* sums, int number, int gate) {
  float total = 0.0f;
  UNROLL for (int part = 0; part < PARTS; ++part) total +=
      sums[(part * ITEMS + number / UNITS) * SUMS_PITCH + gate * UNITS + number % UNITS];
  return splat(total);
}

// Steps take turns with two copies of the hidden states and of the cell states.
FUNCTION GLOBAL float* saved_state(const arguments* args, spot own, int step, int which) {
  return (GLOBAL float*)args->workspace +
         (((step % 2 * 2 + which) * DIRECTIONS + own.direction) * args->items + own.item) * HIDDEN + own.unit;
}

FUNCTION cell_state state_before(const arguments* args, spot own, int step) {
  if (!TAKES_ONE_STEP || step == 0) return first_state(args, own);
  const cell_state saved = {splat(*saved_state(args, own, step, 0)), splat(*saved_state(args, own, step, 1))};
  return saved;
}

CLUSTER_KERNEL void recur(PARAMETERS) {
  DECLARE_ARGUMENTS;
  DECLARE_CLUSTER;
  LARGE_LOCAL_STORAGE(scratch);
  LOCAL uint4* cached = (LOCAL uint4*)scratch + LOCAL_INDEX;
  LOCAL float* sums = (LOCAL float*)((LOCAL uint4*)scratch + CACHED_ROWS * TASKS);
  // Steps take turns with two copies, since another work-group may write the next before this one has read.
  LOCAL float* both_hidden = sums + PARTS * ITEMS * SUMS_PITCH;
  LOCAL float* after_reset = both_hidden + 2 * ITEMS * STATE_PITCH;
#define HIDDEN_BEFORE(step) (both_hidden + (step) % 2 * (ITEMS * STATE_PITCH))
  const int first_unit = GROUP_INDEX % (HIDDEN / UNITS) * UNITS;
  const int direction = GROUP_INDEX / (HIDDEN / UNITS) % DIRECTIONS;
  const int first_item = GROUP_INDEX / (HIDDEN / UNITS) / DIRECTIONS * ITEMS;
  const int first_step = TAKES_ONE_STEP ? args->step : 0;
  const int end = TAKES_ONE_STEP ? first_step + 1 : args->steps;

  // The host keeps rows only if no work-item has several tasks.
  uint4 held[HELD_ROWS + 1];
  if (!HAS_CONSTANT_WEIGHTS) await_earlier_launches();
  if (LOCAL_INDEX < TASKS) {
    const task own = task_at(args, LOCAL_INDEX, direction, first_unit);
    UNROLL for (int row = 0; row < HELD_ROWS; ++row) held[row] = weights_in_row(own, row);
    for (int row = 0; row < CACHED_ROWS; ++row) cached[row * TASKS] = weights_in_row(own, HELD_ROWS + row);
  }
  if (HAS_CONSTANT_WEIGHTS) await_earlier_launches();

  spot spots[SPOTS];
  cell_state states[SPOTS];
#define NUMBER (index * GROUP_SIZE + LOCAL_INDEX)
#define EACH_SPOT                           \
  UNROLL for (int index = 0; index < SPOTS; \
              ++index) if (NUMBER < ITEMS * UNITS && first_item + NUMBER / UNITS < args->items)
#define PLACE_IN(rows) (rows + NUMBER / UNITS * STATE_PITCH + spots[index].unit)
#define EACH_TASK for (int task_number = LOCAL_INDEX; task_number < TASKS; task_number += GROUP_SIZE)
  EACH_SPOT {
    spots[index] = spot_at(args, direction, first_item + NUMBER / UNITS, first_unit + NUMBER % UNITS);
    states[index] = state_before(args, spots[index], first_step);
  }
  UNROLL for (int first = 0; first < ITEMS * STATE_PITCH; first += GROUP_SIZE) {
    const int index = first + LOCAL_INDEX;
    if (index >= ITEMS * STATE_PITCH) break;
    const spot own = {direction, first_item + index / STATE_PITCH, index % STATE_PITCH, 1, 0};
    const bool exists = own.item < args->items && own.unit < HIDDEN;
    HIDDEN_BEFORE(first_step)[index] = exists ? AT(state_before(args, own, first_step).hidden, 0) : 0.0f;
    HIDDEN_BEFORE(first_step + 1)[index] = 0.0f;
    after_reset[index] = 0.0f;
  }
  arrive_in_cluster();

  // Global memory is touched between the halves of the barrier, as the first would wait for it.
  for (int step = first_step; step < end; ++step) {
    const int time = time_at(args, direction, step);
    step_inputs inputs[SPOTS];
    EACH_SPOT inputs[index] = inputs_at(args, spots[index], time);
    await_cluster();
    EACH_TASK {
      multiply(task_at(args, task_number, direction, first_unit), held, cached, HIDDEN_BEFORE(step), sums);
    }
    BARRIER();
    pack fed[SPOTS][GATES];
    EACH_SPOT {
      UNROLL for (int gate = 0; gate < GATES; ++gate) fed[index][gate] = sum_of_parts(sums, NUMBER, gate);
    }
#if RESETS_FIRST
    EACH_SPOT {
      const pack reset = gru_gate(spots[index], inputs[index], fed[index], 1);
      share(PLACE_IN(after_reset), AT(reset, 0) * AT(states[index].hidden, 0));
    }
    arrive_in_cluster();
    await_cluster();
    EACH_TASK {
      const task own = task_at(args, task_number, direction, first_unit);
      if (own.column + CHUNK > 2 * UNITS) multiply(own, held, cached, after_reset, sums);
    }
    BARRIER();
    EACH_SPOT fed[index][2] = sum_of_parts(sums, NUMBER, 2);
#endif
    EACH_SPOT {
      states[index] = advance(spots[index], time, inputs[index], fed[index], states[index]);
      share(PLACE_IN(HIDDEN_BEFORE(step + 1)), AT(states[index].hidden, 0));
    }
    arrive_in_cluster();
    EACH_SPOT store_output(args, spots[index], time, states[index]);
  }
  // No work-group may end while others still write to it.
  await_cluster();

  EACH_SPOT {
    if (end == args->steps) {
      store_last_state(args, spots[index], states[index]);
    } else {
      *saved_state(args, spots[index], end, 0) = AT(states[index].hidden, 0);
      *saved_state(args, spots[index], end, 1) = AT(states[index].cell, 0);
    }
  }
}
