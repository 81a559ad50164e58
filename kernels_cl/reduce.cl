// An expression with STAGES reductions over the same axes, each of which may use the totals of those before
// it: a sum, a softmax, a layer norm. A team of TEAM work-items shares one line of the space, and each stage
// walks it once. The lanes lie along a reduced axis if LANES_REDUCED, and otherwise on neighbouring lines.
//
// A long line may be cut into PARTS: one launch then stores each part's total, and a second (JOINS) adds them
// up.

#define LINES_PER_GROUP (GROUP_SIZE / TEAM)

typedef struct {
  int index;
  int part;
  int member;  // This work-item's place in its team.
  int row;
  int column;  // Unless the lanes are reduced.
  bool exists;
} line;

FUNCTION line find_line(const arguments* args) {
  line own;
  // Neighbouring work-items read neighbouring memory.
  own.member = LANES_REDUCED ? LOCAL_INDEX % TEAM : LOCAL_INDEX / LINES_PER_GROUP;
  const int slot = IN_ORDER(GROUP_INDEX) * LINES_PER_GROUP +
                   (LANES_REDUCED ? LOCAL_INDEX / TEAM : LOCAL_INDEX % LINES_PER_GROUP);
  const int slots = args->lines * (JOINS ? 1 : PARTS);
  // Surplus teams repeat the last line, since they must reach every barrier.
  own.exists = slot < slots;
  own.part = PARTS > 1 && !JOINS ? min(slot, slots - 1) / args->lines : 0;
  own.index = min(slot, slots - 1) - own.part * args->lines;
  own.row = LANES_REDUCED ? own.index : (uint)own.index / (uint)args->packs_per_row;
  own.column = LANES_REDUCED ? 0 : (uint)own.index % (uint)args->packs_per_row * LANES;
  return own;
}

FUNCTION fetched fetch_position(const arguments* args, line own, uint position) {
  if (!LANES_REDUCED)
    return fetch(args, own.row, position, own.column, lanes_left(args->columns - own.column));
  const int depth = HAS_DEPTH ? position / (uint)args->packs_per_row : 0;
  const int column = (position - depth * args->packs_per_row) * LANES;
  return fetch(args, own.row, depth, column, lanes_left(args->columns - column));
}

FUNCTION total_pack contribution(const arguments* args, fetched in, const total_pack* totals, int stage) {
  total_pack values = finish(args, in, totals, stage);
  if (LANES_REDUCED && in.result.count < LANES) {
    UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
      if (lane >= in.result.count) AT(values, lane) = identity_of(mode_of(stage));
    }
  }
  return values;
}

FUNCTION total share(const arguments* args, total value, int mode, line own, LOCAL total* scratch) {
#if PTX_ARCHITECTURE && LANES_REDUCED && !INTEGER_TOTALS && !DOUBLES
  UNROLL for (int mask = 1; mask < 32; mask *= 2) {
    if (mask >= TEAM) break;
    const total other = exchange_in_warp(value, mask);
    value = COMBINE(mode, value, other);
  }
  const int apart = 32;
#else
  const int apart = 1;
#endif
  if (TEAM <= apart) return value;
  // Everyone adds the team's values in the same order, and so gets the same bits.
  const int step = LANES_REDUCED ? 1 : LINES_PER_GROUP;
  BARRIER();
  scratch[LOCAL_INDEX] = value;
  BARRIER();
  LOCAL const total* team = scratch + LOCAL_INDEX - own.member * step;
  // In batches, since each addition to a large total rounds at that total's scale.
  for (int first = 0; first < TEAM; first += 16 * apart) {
    total batch = team[first * step];
    for (int member = first + apart; member < min(first + 16 * apart, TEAM); member += apart)
      batch = COMBINE(mode, batch, team[member * step]);
    value = first == 0 ? batch : COMBINE(mode, value, batch);
  }
  return value;
}

// Gives every member, and every lane of a reduced axis, the total of the line.
FUNCTION total_pack share_in_team(const arguments* args, total_pack running, int mode, line own,
                                  LOCAL total* scratch) {
#if LANES_REDUCED
  total value = AT(running, 0);
  UNROLL for (int lane = 1; lane < LANES; ++lane) value = COMBINE(mode, value, AT(running, lane));
  return splat_total(share(args, value, mode, own, scratch));
#else
  if (TEAM == 1) return running;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    AT(running, lane) = share(args, AT(running, lane), mode, own, scratch);
  }
  return running;
#endif
}

#if MAY_CUT
FUNCTION GLOBAL total_pack* part_total(const arguments* args, int part, line own) {
  return (GLOBAL total_pack*)args->workspace + part * args->lines + own.index;
}
#endif

KERNEL void reduce(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  LOCAL_STORAGE(scratch, (GROUP_SIZE + 1) / 2 * 16);
  const line own = find_line(args);
  const int first = own.part * args->positions_per_part + own.member;
  const int end = min((own.part + 1) * args->positions_per_part, args->positions);

#if HELD
  // A short line is read once, and stays in registers.
  fetched held[HELD];
  UNROLL for (int index = 0; index < HELD; ++index) {
    held[index] = fetch_position(args, own, min(first + index * TEAM, end - 1));
  }
#endif

  total_pack totals[STAGES];
  UNROLL for (int stage = 0; stage < STAGES; ++stage) {
    const int mode = mode_of(stage);
    total_pack running = splat_total(identity_of(mode));
#if JOINS
    for (int part = 0; part < PARTS; ++part) running = combine(mode, running, *part_total(args, part, own));
    totals[stage] = running;
#else
#if HELD
    // Behind a condition, each pack would divide the totals and take their roots for itself.
    UNROLL for (int index = 0; index < HELD; ++index) {
      const total_pack terms = contribution(args, held[index], totals, stage);
      if (first + index * TEAM < end) running = combine(mode, running, terms);
    }
#else
    // A total that has grown large would round away the terms, so they are first summed in batches.
    for (int position = first; position < end;) {
      total_pack batch = splat_total(identity_of(mode));
      const int batch_end = min(end - position, 512 * TEAM) + position;
      UNROLL_WALK for (; position < batch_end; position += TEAM) {
        batch = combine(mode, batch, contribution(args, fetch_position(args, own, position), totals, stage));
      }
      running = combine(mode, running, batch);
    }
#endif
    totals[stage] = share_in_team(args, running, mode, own, (LOCAL total*)scratch);
#endif
  }
  if (!own.exists) return;

#if MAY_CUT && !JOINS
  if (PARTS > 1) {
    if (own.member == 0) *part_total(args, own.part, own) = totals[0];
    return;
  }
#endif
#if RESULT_FILLS_SPACE && HELD
  if (first >= end) return;
  UNROLL for (int index = 0; index < HELD; ++index) {
    if (index == 0 || first + index * TEAM < end) finish(args, held[index], totals, STAGES);
  }
#elif RESULT_FILLS_SPACE
  for (int position = first; position < end; position += TEAM)
    finish(args, fetch_position(args, own, position), totals, STAGES);
#else
  fetched in = fetch_position(args, own, 0);
  if (LANES_REDUCED) in.result.count = 1;
  if (own.member == 0) finish(args, in, totals, STAGES);
#endif
}
