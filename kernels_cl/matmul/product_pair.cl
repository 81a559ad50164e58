// Two products back to back, as in a transformer's MLP, on NVIDIA's matrix units. A work-group keeps its rows
// of the input in local memory, and its rows of the result in registers. In each *turn* it makes one slice of
// the hidden features between the two, and adds the slice before to the result. So wgmma multiplies that one
// while the warps apply the activation to this one.

#define TURNS ((FEATURES + SLICE - 1) / SLICE + 1)

// Two stages alternate. Each has a turn's weights of both products, and the slice that it adds.
#define FIRST_WEIGHTS_BYTES (SLICE * INPUT_CHUNKS * 16)
#define SECOND_WEIGHTS_BYTES (TILE_COLUMNS * SLICE * 2)
#define TURN_BYTES (FIRST_WEIGHTS_BYTES + SECOND_WEIGHTS_BYTES + TILE_ROWS * SLICE * 2)

typedef struct {
  uint first_weights, second_weights, slice;  // Local addresses.
} turn_stage;

FUNCTION turn_stage stage_of(uint input, uint turn) {
  const uint start = input + TILE_ROWS * INPUT_CHUNKS * 16 + turn % 2 * TURN_BYTES;
  const turn_stage stage = {start, start + FIRST_WEIGHTS_BYTES,
                            start + FIRST_WEIGHTS_BYTES + SECOND_WEIGHTS_BYTES};
  return stage;
}

// A work-item copies one chunk of each panel of a matrix, in every LINES_PER_PASS-th line.
#define LINES_PER_PASS (GROUP_SIZE / CHUNKS)
// clang-format off
#define EACH_COPY(lines, chunks)                                                                      \
  UNROLL for (uint pass = 0, line = (uint)LOCAL_INDEX / CHUNKS; pass < (lines);                       \
              pass += LINES_PER_PASS, line += LINES_PER_PASS)                                         \
    UNROLL for (uint panel = 0, chunk = (uint)LOCAL_INDEX % CHUNKS; panel < (chunks);                 \
                panel += CHUNKS, chunk += CHUNKS)                                                     \
      if (pass + LINES_PER_PASS <= (lines) || line < (lines))
// clang-format on

FUNCTION bool is_hidden_feature(int feature) {
  return FEATURES % SLICE == 0 || feature < FEATURES;
}

FUNCTION void copy_input(const arguments* args, tile own, uint input) {
  EACH_COPY(TILE_ROWS, INPUT_CHUNKS) {
    copy_chunk(input + chunk_in_panels(TILE_ROWS, line, chunk),
               left_address(args, locate_tile_row(args, own, line), locate_depth(args, own, chunk * 8)),
               chunk * 8 < INPUT_DEPTH);
  }
}

FUNCTION void copy_first_weights(const arguments* args, uint destination, int first_feature) {
  EACH_COPY(SLICE, INPUT_CHUNKS) {
    const int feature = first_feature + column_in_line(line);
    copy_chunk(destination + chunk_in_panels(SLICE, line, chunk),
               args->first_weights + (long)(first_column(args, feature) + first_depth(args, chunk * 8)) * 2,
               chunk * 8 < INPUT_DEPTH && is_hidden_feature(feature));
  }
}

FUNCTION void copy_second_weights(const arguments* args, tile own, uint destination, int first_feature) {
  EACH_COPY(TILE_COLUMNS, SLICE / 8) {
    const int feature = first_feature + chunk * 8;
    copy_chunk(destination + chunk_in_panels(TILE_COLUMNS, line, chunk),
               right_address(args, locate_tile_column(args, own, column_in_line(line)), feature),
               is_hidden_feature(feature));
  }
}

FUNCTION hidden_fetched fetch_hidden(const arguments* args, tile own, int row, int feature) {
  return hidden_fetch(args, min(own.row + own_row(row), args->rows - 1), 0,
                      is_hidden_feature(feature) ? feature : 0, LANES);
}

FUNCTION void start_slice(const arguments* args, tile own, int turn, pack slice[OWN_ROWS][SLICE_PACKS]) {
  UNROLL for (int index = 0; index < SLICE_PACKS; ++index) {
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) slice[row][index] =
        hidden_addends(fetch_hidden(args, own, row, turn * SLICE + own_column(index)));
  }
}

// It is rounded as if the hidden features were stored.
FUNCTION void finish_slice(const arguments* args, tile own, int turn, pack slice[OWN_ROWS][SLICE_PACKS],
                           uint destination) {
  UNROLL for (int index = 0; index < SLICE_PACKS; ++index) {
    const int feature = turn * SLICE + own_column(index);
    UNROLL for (int row = 0; row < OWN_ROWS; ++row) {
      pack values = splat(0.0f);
      if (is_hidden_feature(feature))
        values = hidden_finish(args, fetch_hidden(args, own, row, feature), slice[row][index]);
      check_produced(values, LANES);
      store_shared(destination + chunk_in_panels(TILE_ROWS, own_row(row), own_column(index) / 8),
                   as_halves(values));
    }
  }
}

// The first turn only makes a slice, and the last only adds one.
FUNCTION void take_turn(const arguments* args, tile own, uint input, int turn, bool makes, bool adds,
                        pack sums[OWN_ROWS][OWN_PACKS]) {
  const turn_stage stage = stage_of(input, turn);
  const turn_stage next = stage_of(input, turn + 1);
  pack slice[OWN_ROWS][SLICE_PACKS];
  if (makes) start_slice(args, own, turn, slice);
  await_stage();
  if (makes) multiply_input(input, stage.first_weights, slice);
  if (adds) multiply_slice(stage.slice, stage.second_weights, sums);
  if (makes) {
    if (turn + 2 < TURNS) copy_first_weights(args, next.first_weights, (turn + 1) * SLICE);
    copy_second_weights(args, own, next.second_weights, turn * SLICE);
    commit_copies();
    await_slice(slice, adds);
    finish_slice(args, own, turn, slice, next.slice);
  }
  if (adds) await_sums(sums);
}

CROWDED_KERNEL void product_pair(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const tile own = find_tile(args, IN_ORDER(GROUP_INDEX));
  const uint input = ring_in(scratch);
  copy_first_weights(args, stage_of(input, 0).first_weights, 0);
  send_weights_ahead(args);
  await_earlier_launches();
  copy_input(args, own, input);
  commit_copies();
  sum_pack sums[OWN_ROWS][OWN_PACKS];
  start_sums(args, own, sums);
  request_operands(args, own);

  take_turn(args, own, input, 0, true, false, sums);
  NO_UNROLL for (int turn = 1; turn < TURNS - 1; ++turn) take_turn(args, own, input, turn, true, true, sums);
  take_turn(args, own, input, TURNS - 1, false, true, sums);
  finish_tile(args, own, sums);
}
