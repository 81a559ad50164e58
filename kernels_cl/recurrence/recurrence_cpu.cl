// A work-item takes ITEMS batch items of one direction through all steps. Its states and its sums lie in the
// workspace, in rows of whole vectors. The weights lie in blocks of BLOCK columns.

#define COLUMNS (GATES * HIDDEN)
#define VECTORS ((COLUMNS + LANES - 1) / LANES)

// The columns of the gates from `first` up to `end`, and perhaps a few after them.
FUNCTION void multiply(GLOBAL const float* weights, GLOBAL const float* states, GLOBAL float* sums, int first,
                       int end) {
  for (int start = first * HIDDEN / LANES; start * LANES < end * HIDDEN; start += STRIPS) {
    pack totals[ITEMS][STRIPS];
    GLOBAL const float* strips[STRIPS];
    UNROLL for (int index = 0; index < STRIPS; ++index) {
      const int column = min(start + index, VECTORS - 1) * LANES;
      strips[index] = weights + column / BLOCK * (BLOCK * HIDDEN) + column % BLOCK;
      UNROLL for (int item = 0; item < ITEMS; ++item) totals[item][index] = splat(0.0f);
    }
    for (int row = 0; row < HIDDEN; ++row) {
      UNROLL for (int index = 0; index < STRIPS; ++index) {
        const pack factors = VECTOR(vload)(0, strips[index] + row * BLOCK);
        UNROLL for (int item = 0; item < ITEMS; ++item) totals[item][index] +=
            factors * states[item * STATE_PITCH + row];
      }
    }
    UNROLL for (int item = 0; item < ITEMS; ++item) {
      UNROLL for (int index = 0; index < STRIPS; ++index) {
        VECTOR(vstore)(totals[item][index], min(start + index, VECTORS - 1), sums + item * SUMS_PITCH);
      }
    }
  }
}

KERNEL void recur(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int direction = GROUP_INDEX % DIRECTIONS;
  const int first_item = GROUP_INDEX / DIRECTIONS * ITEMS;
  const int items = min(ITEMS, args->items - first_item);
  GLOBAL const float* weights = (GLOBAL const float*)args->weights + direction * WEIGHTS_PITCH;
  GLOBAL float* hidden =
      (GLOBAL float*)args->workspace + GROUP_INDEX * (ITEMS * (3 * STATE_PITCH + 2 * SUMS_PITCH));
  GLOBAL float* cell = hidden + ITEMS * STATE_PITCH;
  GLOBAL float* after_reset = cell + ITEMS * STATE_PITCH;
  GLOBAL float* sums = after_reset + ITEMS * STATE_PITCH;
  GLOBAL float* late_sums = RESETS_FIRST ? sums + ITEMS * SUMS_PITCH : sums;  // Those of the last gate.
  // Lanes and items that do not exist are computed too, and whatever lay there might be slow to compute with.
  for (int index = 0; index < ITEMS * (3 * STATE_PITCH + 2 * SUMS_PITCH); ++index) hidden[index] = 0.0f;

#define EACH_SPOT                          \
  for (int item = 0; item < items; ++item) \
    for (int unit = 0; unit < HIDDEN; unit += LANES)
#define OWN spot_at(args, direction, first_item + item, unit)
#define STATE(rows) (*(GLOBAL pack*)(rows + item * STATE_PITCH + unit))
#define SUM(rows, gate) VECTOR(vload)(0, rows + item * SUMS_PITCH + (gate) * HIDDEN + unit)

  EACH_SPOT {
    const cell_state first = first_state(args, OWN);
    STATE(hidden) = first.hidden;
    STATE(cell) = first.cell;
  }
  for (int step = 0; step < args->steps; ++step) {
    const int time = time_at(args, direction, step);
    multiply(weights, hidden, sums, 0, RESETS_FIRST ? 2 : GATES);
#if RESETS_FIRST
    EACH_SPOT {
      const pack fed[GATES] = {splat(0.0f), SUM(sums, 1), splat(0.0f)};
      STATE(after_reset) = gru_gate(OWN, inputs_at(args, OWN, time), fed, 1) * STATE(hidden);
    }
    multiply(weights, after_reset, late_sums, 2, 3);
#endif
    EACH_SPOT {
      const spot own = OWN;
      pack fed[GATES];
      UNROLL for (int gate = 0; gate < GATES; ++gate) {
        fed[gate] = gate == GATES - 1 ? SUM(late_sums, gate) : SUM(sums, gate);
      }
      const cell_state before = {STATE(hidden), STATE(cell)};
      const cell_state after = advance(own, time, inputs_at(args, own, time), fed, before);
      store_output(args, own, time, after);
      STATE(hidden) = after.hidden;
      STATE(cell) = after.cell;
    }
  }
  EACH_SPOT {
    const cell_state last = {STATE(hidden), STATE(cell)};
    store_last_state(args, OWN, last);
  }
}
