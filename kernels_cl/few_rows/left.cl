// The left operand, in *pieces* of 16 bytes as the core wants them. If STAGES_LEFT, the work-group first
// brings all of it to local memory, with zeros after its end. A producer, such as a norm, is computed on that
// way.

#define CHUNK_PIECES (CHUNK_WEIGHTS / PIECE)
#define ROW_PIECES (4 * STEPS * SPLIT * CHUNK_PIECES)
// Neighbouring rows start in different banks.
#define ROW_PITCH (ROW_PIECES | 4)
#define STAGED_PIECES (STAGES_LEFT ? ROWS * ROW_PITCH : 0)
#define ROW_PACKS (ROW_PIECES * PIECE / LANES)
#define OWN_PACKS ((ROW_PACKS + GROUP_SIZE - 1) / GROUP_SIZE)

// The four work-items of a line read neighbouring places.
FUNCTION int staged_place(int row, uint chunk_index, int piece) {
  return row * ROW_PITCH + (chunk_index / 4 * CHUNK_PIECES + piece) * 4 + chunk_index % 4;
}

FUNCTION uint4 left_piece(const arguments* args, LOCAL const uint4* staged, int row, int chunk_index,
                          int piece) {
  if (STAGES_LEFT) return staged[staged_place(row, chunk_index, piece)];
  const int first = chunk_index * CHUNK_WEIGHTS + piece * PIECE;
  uint4 values = {0, 0, 0, 0};
  if (!IS_RAGGED || first < DEPTH) values = read_piece(args, left_row(args, row) + first);
  return values;
}

FUNCTION int own_pack(int index) {
  return index * GROUP_SIZE + LOCAL_INDEX;
}

// A work-item without a pack repeats the last.
FUNCTION int first_of_pack(int index) {
  return min(own_pack(index), (DEPTH - 1) / LANES) * LANES;
}

FUNCTION int length_of_pack(int index) {
  return DEPTH % LANES == 0 ? LANES : min(DEPTH - first_of_pack(index), LANES);
}

FUNCTION pack within_depth(pack values, int index, float beyond) {
  if (DEPTH == OWN_PACKS * GROUP_SIZE * LANES) return values;
  EACH_LANE LANE(values) = own_pack(index) * LANES + lane < DEPTH ? LANE(values) : beyond;
  return values;
}

FUNCTION void stage_pack(const arguments* args, LOCAL uint4* staged, int row, int index, pack values) {
  if (ROW_PACKS % GROUP_SIZE != 0 && own_pack(index) >= ROW_PACKS) return;
  UNROLL for (int part = 0; part < LANES / PIECE; ++part) {
    const uint piece = own_pack(index) * (LANES / PIECE) + part;
    staged[staged_place(row, piece / CHUNK_PIECES, piece % CHUNK_PIECES)] =
        piece_of(args, within_depth(values, index, 0.0f), part);
  }
}

#if HAS_PRODUCER

// Everyone adds the values in the same order, and so gets the same bits.
FUNCTION float total_in_group(float value, int mode, LOCAL float* scratch) {
#if PTX_ARCHITECTURE
  UNROLL for (int mask = 1; mask < 32; mask *= 2) {
    const float other = exchange_in_warp(value, mask);
    value = COMBINE(mode, value, other);
  }
#else
  scratch[LOCAL_INDEX] = value;
  BARRIER();
  LOCAL const float* team = scratch + LOCAL_INDEX / 32 * 32;
  value = team[0];
  for (int member = 1; member < 32; ++member) value = COMBINE(mode, value, team[member]);
  BARRIER();
#endif
  if (LOCAL_INDEX % 32 == 0) scratch[LOCAL_INDEX / 32] = value;
  BARRIER();
  value = scratch[0];
  UNROLL for (int team = 1; team < GROUP_SIZE / 32; ++team) value = COMBINE(mode, value, scratch[team]);
  return value;
}

FUNCTION void request_left(const arguments* args) {
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    producer_prefetch_operands(args, 0, first_of_pack(index), length_of_pack(index));
  }
}

FUNCTION void stage_left(const arguments* args, LOCAL uint4* staged, LOCAL float* scratch) {
  producer_fetched held[OWN_PACKS];
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    held[index] = producer_fetch(args, 0, 0, first_of_pack(index), length_of_pack(index));
  }
  pack totals[STAGES];
  UNROLL for (int stage = 0; stage < STAGES; ++stage) {
    const int mode = mode_of(stage);
    float own = identity_of(mode);
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      const pack terms =
          within_depth(producer_finish(args, held[index], totals, stage), index, identity_of(mode));
      EACH_LANE own = COMBINE(mode, own, LANE(terms));
    }
    if (stage > 0) BARRIER();
    totals[stage] = splat(total_in_group(own, mode, scratch));
  }
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    stage_pack(args, staged, 0, index, producer_finish(args, held[index], totals, STAGES));
  }
}

#else

#define request_left(args)

FUNCTION void stage_left(const arguments* args, LOCAL uint4* staged, LOCAL float* scratch) {
  for (int row = 0; row < ROW_COUNT; ++row) {
    pack held[OWN_PACKS];
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      held[index] = load(args->left,
                         left_strip(args, left_row(args, row), first_of_pack(index), length_of_pack(index)));
    }
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) stage_pack(args, staged, row, index, held[index]);
  }
}

#endif
