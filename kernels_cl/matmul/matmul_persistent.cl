// A large matrix product on Hopper. One work-group stays on each processor, and takes every `groups`-th tile.
// Two of its warpgroups sum, and the third keeps the ring full, across the ends of tiles. The two share each
// tile if it has two parts. Otherwise they take tiles in turns, so that the matrix units work for one while
// the other is in its epilogue.

#define TAKES_TURNS (PART_ROWS == TILE_ROWS)
#define SUMMING_WARPS 8

// A place in the endless sequence of stages.
typedef struct {
  uint stage;
  uint lap;
} cursor;

FUNCTION cursor advance(cursor place) {
  const bool wraps = place.stage == STAGES - 1;
  const cursor next = {wraps ? 0 : place.stage + 1, place.lap + wraps};
  return next;
}

// After the ring come the drafts of the two maps, and then the barriers.
FUNCTION uint draft_of(uint ring, int operand) {
  return ring + STAGES * STAGE_BYTES + operand * MAP_BYTES;
}
FUNCTION uint filled(uint ring, uint stage) {
  return draft_of(ring, 2) + stage * 8;
}
FUNCTION uint emptied(uint ring, uint stage) {
  return filled(ring, STAGES + stage);
}
FUNCTION uint turn_of(uint ring, int warpgroup) {
  return filled(ring, 2 * STAGES + warpgroup);
}
FUNCTION uint first_addends_read(uint ring) {
  return turn_of(ring, 2);
}

FUNCTION void create_barriers(uint ring, int lane) {
  if (lane < STAGES) {
    create_barrier(filled(ring, lane), 2);
    create_barrier(emptied(ring, lane), TAKES_TURNS ? SUMMING_WARPS / 2 : SUMMING_WARPS);
  }
  if (lane < 2) create_barrier(turn_of(ring, lane), SUMMING_WARPS / 2);
  if (lane == 0) create_barrier(first_addends_read(ring), SUMMING_WARPS / 2);
  share_local_stores();
}

FUNCTION void arrive_as_warp(uint barrier) {
  if (LOCAL_INDEX % 32 == 0) arrive(barrier);
}

FUNCTION void feed_tiles(const arguments* args, uint ring, int operand, GLOBAL const uchar* map) {
  cursor place = {0, 0};
  NO_UNROLL for (int index = GROUP_INDEX; index < args->tiles; index += args->groups) {
    const tile own = find_tile(args, IN_ORDER(index));
    NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
      await_phase(emptied(ring, place.stage), place.lap - 1);
      copy_lines(map, operand == 0, own, iteration, ring + place.stage * STAGE_BYTES,
                 filled(ring, place.stage));
      place = advance(place);
    }
  }
}

// Leaves the last products running, and returns their stage.
FUNCTION uint multiply(uint ring, uint round, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  cursor place = {round * ITERATIONS % STAGES, round * ITERATIONS / STAGES};
  uint previous = 0;
  NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    await_phase(filled(ring, place.stage), place.lap);
    start_stage(ring + place.stage * STAGE_BYTES, sums);
    AWAIT_PRODUCTS(1);
    if (iteration > 0) arrive_as_warp(emptied(ring, previous));
    previous = place.stage;
    place = advance(place);
  }
  return previous;
}

FUNCTION void sum_tiles(const arguments* args, uint ring, int warpgroup) {
  NO_UNROLL for (uint round = TAKES_TURNS ? warpgroup : 0;; round += TAKES_TURNS ? 2 : 1) {
    const int index = GROUP_INDEX + round * args->groups;
    if (index >= args->tiles) return;
    const tile own = find_tile(args, IN_ORDER(index));
    // The second tile's addends must not hold up the first one's.
    if (TAKES_TURNS && round == 1) await_phase(first_addends_read(ring), 0);
    request_operands(args, own);
    sum_pack sums[OWN_ROWS][OWN_PACKS];
    start_sums(args, own, sums);
    pin(sums);
    if (TAKES_TURNS && round == 0) arrive_as_warp(first_addends_read(ring));
    if (TAKES_TURNS && round > 0) await_phase(turn_of(ring, warpgroup), (round - 1) / 2);
    const uint last = multiply(ring, round, sums);
    if (TAKES_TURNS) arrive_as_warp(turn_of(ring, 1 - warpgroup));
    AWAIT_PRODUCTS(0);
    pin(sums);
    arrive_as_warp(emptied(ring, last));
    finish_tile(args, own, sums);
  }
}

LONE_KERNEL void matmul_persistent(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const uint ring = ring_in(scratch);
  const int warp = as_uniform(LOCAL_INDEX / 32);
  // The first two warps of the third warpgroup feed an operand each.
  const int operand = warp - SUMMING_WARPS;
  const bool feeds = operand == 0 || operand == 1;
  if (feeds) draft_map(args, operand == 0, draft_of(ring, operand));
  if (warp == 0) create_barriers(ring, LOCAL_INDEX);
  await_earlier_launches();
  // The other warps wait for this, since its fence would queue behind their loads.
  GLOBAL uchar* map = args->workspace + (GROUP_INDEX * 2 + operand) * MAP_BYTES;
  if (feeds) publish_map(map, draft_of(ring, operand));
  BARRIER();
  if (warp >= SUMMING_WARPS) {
    GIVE_UP_REGISTERS(24);
    if (feeds && LOCAL_INDEX % 32 == 0) feed_tiles(args, ring, operand, map);
  } else {
    TAKE_REGISTERS(240);
    sum_tiles(args, ring, warp / 4);
  }
}
