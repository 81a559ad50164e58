// One step of a recurrent cell, for a pack of neighbouring units. The kernels bring the recurrent products.

typedef struct {
  int direction;
  int item;
  int unit;
  int count;  // Of the lanes that exist.
} spot;

typedef struct {
  pack hidden;
  pack cell;
} cell_state;

FUNCTION int time_at(const arguments* args, int direction, int step) {
  return direction == 1 || REVERSES ? args->steps - 1 - step : step;
}

FUNCTION bool is_within_length(const arguments* args, int item, int time) {
  return time < read_integer(args->lengths, lengths_type, item * args->lengths_stride);
}

FUNCTION pack gate_input(const arguments* args, spot own, int time, int gate) {
  const int base = gates_at(args, time, own.direction, own.item);
  return load(args->gates, gates_strip(args, base, gate * HIDDEN + own.unit, own.count));
}

FUNCTION pack extra(const arguments* args, spot own, int gate) {
  return load(args->extras,
              extras_strip(args, extras_at(args, own.direction), gate * HIDDEN + own.unit, own.count));
}

FUNCTION cell_state first_state(const arguments* args, spot own) {
  const cell_state found = {
      load(args->hidden, hidden_strip(args, hidden_at(args, own.direction, own.item), own.unit, own.count)),
      load(args->cell, cell_strip(args, cell_at(args, own.direction, own.item), own.unit, own.count))};
  return found;
}

FUNCTION void store_result(const arguments* args, spot own, int time, pack values) {
  store(args->result, result_strip(args, result_at(args, time, own.direction, own.item), own.unit, own.count),
        values);
  check_result(values, own.count);
}

FUNCTION real clipped(const arguments* args, real x) {
  return CLIPS ? (x < -CLIP ? (real)(-CLIP) : x > CLIP ? (real)CLIP : x) : x;
}

#if GATES == 4

FUNCTION real opening(const arguments* args, spot own, real sum, real peephole, real cell) {
  return activation0(own.direction, clipped(args, HAS_EXTRAS ? sum + peephole * cell : sum));
}

FUNCTION cell_state next_state(const arguments* args, spot own, const pack incoming[GATES],
                               const pack fed[GATES], cell_state state) {
  pack peepholes[3];
  UNROLL for (int gate = 0; gate < 3; ++gate) peepholes[gate] =
      HAS_EXTRAS ? extra(args, own, gate) : splat(0.0f);
  EACH_LANE {
    const real before = LANE(state.cell);
    const real admit = opening(args, own, LANE(incoming[0]) + LANE(fed[0]), LANE(peepholes[0]), before);
    const real keep = COUPLES_GATES
                          ? 1.0f - admit
                          : opening(args, own, LANE(incoming[2]) + LANE(fed[2]), LANE(peepholes[2]), before);
    const real cell =
        keep * before + admit * activation1(own.direction, clipped(args, LANE(incoming[3]) + LANE(fed[3])));
    LANE(state.hidden) = opening(args, own, LANE(incoming[1]) + LANE(fed[1]), LANE(peepholes[1]), cell) *
                         activation2(own.direction, cell);
    LANE(state.cell) = cell;
  }
  return state;
}

#elif GATES == 3

FUNCTION pack with_extra(const arguments* args, spot own, int gate, pack fed) {
  if (!HAS_EXTRAS) return fed;
  const pack added = extra(args, own, gate);
  EACH_LANE LANE(fed) += LANE(added);
  return fed;
}

FUNCTION pack gru_gate(const arguments* args, spot own, int gate, pack incoming, pack fed) {
  fed = with_extra(args, own, gate, fed);
  EACH_LANE LANE(fed) = activation0(own.direction, clipped(args, LANE(incoming) + LANE(fed)));
  return fed;
}

// If RESETS_FIRST, the last of `fed` is the product with the state after its reset.
FUNCTION cell_state next_state(const arguments* args, spot own, const pack incoming[GATES],
                               const pack fed[GATES], cell_state state) {
  const pack update = gru_gate(args, own, 0, incoming[0], fed[0]);
  const pack reset = RESETS_FIRST ? splat(1.0f) : gru_gate(args, own, 1, incoming[1], fed[1]);
  const pack past = with_extra(args, own, 2, fed[2]);
  EACH_LANE {
    const real candidate =
        activation1(own.direction, clipped(args, LANE(incoming[2]) + LANE(reset) * LANE(past)));
    LANE(state.hidden) = candidate + LANE(update) * (LANE(state.hidden) - candidate);
  }
  return state;
}

#else

FUNCTION cell_state next_state(const arguments* args, spot own, const pack incoming[GATES],
                               const pack fed[GATES], cell_state state) {
  EACH_LANE LANE(state.hidden) = activation0(own.direction, clipped(args, LANE(incoming[0]) + LANE(fed[0])));
  return state;
}

#endif

// Beyond an item's length, the state stays and the output is 0.
FUNCTION cell_state advance(const arguments* args, spot own, int time, const pack incoming[GATES],
                            const pack fed[GATES], cell_state state) {
  const bool is_active = is_within_length(args, own.item, time);
  if (is_active) state = next_state(args, own, incoming, fed, state);
  store_result(args, own, time, is_active ? state.hidden : splat(0.0f));
  return state;
}

FUNCTION void store_last_state(const arguments* args, spot own, cell_state state) {
  const bool has_run = is_within_length(args, own.item, 0);
  store_result(args, own, args->steps, has_run ? state.hidden : splat(0.0f));
  store_result(args, own, args->steps + 1, has_run ? state.cell : splat(0.0f));
}
