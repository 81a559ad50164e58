// A large matrix product on Hopper. One work-group stays on each processor, and takes every `groups`-th tile.
// Two of its warpgroups sum, and the third keeps the ring full, across the ends of tiles. The two share each
// tile if it has two parts. Otherwise they take tiles in turns, so that the matrix units work for one while
// the other is in its epilogue. Where tiles are few, they may be SPLIT along their depth.
//
// Each tap's features lie in PANELS panels, one for each iteration. If the last is not whole, only
// LAST_CHUNKS of it count. If it KEEPS_WEIGHTS, the ring has a stage for each iteration, and is filled only
// once.

#define TAKES_TURNS (PART_ROWS == TILE_ROWS)
#define SUMMING_WARPS 8
#define TILE_WARPS (TAKES_TURNS ? SUMMING_WARPS / 2 : SUMMING_WARPS)
// The next launch is admitted with the last tile, or its small work-groups would crowd onto the processors
// that end first. A launch with patches is mostly followed by another, which takes a whole processor anyway.
#define ADMITS_AT_ONCE (PATCHES != 0)

// Within a SECTION of the rows, those change fastest. Neighbouring processors then ask for the same weights,
// and weights that the cache cannot hold are read only once for each section.
FUNCTION tile tile_at(const arguments* args, int index) {
  if (SECTION == 1) return find_tile(args, IN_ORDER(index));
  const uint across = COLUMN_TILES * SPLIT;
  const uint first = (uint)IN_ORDER(index) / (SECTION * across) * SECTION;
  const uint place = IN_ORDER(index) - first * across;
  const uint height = min((uint)args->tiles / across - first, (uint)SECTION);
  return find_tile(args, (first + place % height) * across + place / height);
}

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

#if !PATCHES
#define PATCH_BYTES 0
#endif
#define RING_BARRIERS (KEEPS_WEIGHTS ? 1 : STAGES)

// After the ring come the patches, the drafts of the maps, and then the barriers.
FUNCTION uint patch_of(uint ring, uint buffer) {
  return ring + STAGES * STAGE_BYTES + buffer * PATCH_BYTES;
}
FUNCTION uint draft_of(uint ring, int feeder) {
  return patch_of(ring, PATCHES) + feeder * MAP_BYTES;
}
FUNCTION uint filled(uint ring, uint stage) {
  return draft_of(ring, FEEDERS) + stage * 8;
}
FUNCTION uint emptied(uint ring, uint stage) {
  return filled(ring, RING_BARRIERS + stage);
}
FUNCTION uint turn_of(uint ring, int warpgroup) {
  return emptied(ring, RING_BARRIERS + warpgroup);
}
FUNCTION uint first_addends_read(uint ring) {
  return turn_of(ring, 2);
}
FUNCTION uint patch_filled(uint ring, uint buffer) {
  return turn_of(ring, 3 + buffer);
}
FUNCTION uint patch_emptied(uint ring, uint buffer) {
  return patch_filled(ring, PATCHES + buffer);
}

FUNCTION void create_barriers(uint ring, int lane) {
  if (lane < RING_BARRIERS) {
    create_barrier(filled(ring, lane), KEEPS_WEIGHTS ? ITERATIONS : FEEDERS - (PATCHES != 0));
    create_barrier(emptied(ring, lane), TILE_WARPS);
  }
  if (lane < 2) create_barrier(turn_of(ring, lane), SUMMING_WARPS / 2);
  if (lane < PATCHES) {
    create_barrier(patch_filled(ring, lane), 1);
    create_barrier(patch_emptied(ring, lane), TILE_WARPS);
  }
  if (lane == 0) create_barrier(first_addends_read(ring), SUMMING_WARPS / 2);
  share_local_stores();
}

FUNCTION void arrive_as_warp(uint barrier) {
  if (LOCAL_INDEX % 32 == 0) arrive(barrier);
}

#if PATCHES
FUNCTION void feed_patches(const arguments* args, uint ring, GLOBAL const uchar* map) {
  uint round = 0;
  NO_UNROLL for (int index = GROUP_INDEX; index < args->tiles; index += args->groups, ++round) {
    const uint buffer = round % PATCHES;
    await_phase(patch_emptied(ring, buffer), round / PATCHES - 1);
    copy_patch(map, tile_at(args, index), patch_of(ring, buffer), patch_filled(ring, buffer));
  }
}
#endif

FUNCTION void feed_tiles(const arguments* args, uint ring, int feeder, GLOBAL const uchar* map) {
  prefetch_map(map);
  // Weights fill the ring while the launch before ends.
  if (feeder == 0 || !RIGHT_IS_CONSTANT) await_earlier_results();
#if PATCHES
  if (feeder == 0) {
    feed_patches(args, ring, map);
    return;
  }
#endif
  if (KEEPS_WEIGHTS) {
    NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) copy_lines(
        args, map, feeder, tile_at(args, 0), iteration, ring + iteration * STAGE_BYTES, filled(ring, 0));
    return;
  }
  cursor place = {0, 0};
  NO_UNROLL for (int index = GROUP_INDEX; index < args->tiles; index += args->groups) {
    const tile own = tile_at(args, index);
    NO_UNROLL for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
      await_phase(emptied(ring, place.stage), place.lap - 1);
      copy_lines(args, map, feeder, own, own.part * ITERATIONS + iteration, ring + place.stage * STAGE_BYTES,
                 filled(ring, place.stage));
      place = advance(place);
    }
  }
}

// How far a warpgroup has come with a tile.
typedef struct {
  uint round;
  uint iteration;
  cursor place;
  uint previous_stage;
} progress;

FUNCTION void start_panel(uint ring, const progress* now, uint stage, int chunks,
                          sum_pack sums[OWN_ROWS][OWN_PACKS]) {
#if PATCHES
  start_tap(patch_of(ring, now->round % PATCHES), now->iteration, ring + stage * STAGE_BYTES, chunks, sums);
#else
  start_stage(ring + stage * STAGE_BYTES, chunks, sums);
#endif
}

FUNCTION void multiply_panel(uint ring, progress* now, int chunks, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  if (KEEPS_WEIGHTS) {
    start_panel(ring, now, now->iteration, chunks, sums);
  } else {
    await_phase(filled(ring, now->place.stage), now->place.lap);
    start_panel(ring, now, now->place.stage, chunks, sums);
    AWAIT_PRODUCTS(1);
    if (now->iteration > 0) arrive_as_warp(emptied(ring, now->previous_stage));
    now->previous_stage = now->place.stage;
    now->place = advance(now->place);
  }
  ++now->iteration;
}

#if KEEPS_WEIGHTS
#define UNROLL_PANELS UNROLL
#else
#define UNROLL_PANELS NO_UNROLL
#endif

// Leaves the last products running, and returns their stage.
FUNCTION uint multiply(uint ring, uint round, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
  progress now = {round, 0, {round * ITERATIONS % STAGES, round * ITERATIONS / STAGES}, 0};
#if PATCHES
  await_phase(patch_filled(ring, round % PATCHES), round / PATCHES);
#endif
  if (KEEPS_WEIGHTS) await_phase(filled(ring, 0), 0);
#if LAST_CHUNKS
  UNROLL_PANELS for (int tap = 0; tap < TAPS; ++tap) {
    UNROLL_PANELS for (int panel = 0; panel < PANELS - 1; ++panel) multiply_panel(ring, &now, CHUNKS, sums);
    multiply_panel(ring, &now, LAST_CHUNKS, sums);
  }
#else
  UNROLL_PANELS for (int panel = 0; panel < ITERATIONS; ++panel) multiply_panel(ring, &now, CHUNKS, sums);
#endif
  return now.previous_stage;
}

// Whether the sums are now those of the whole depth. Each warp counts its own arrivals.
FUNCTION bool join_parts(const arguments* args, tile own, sum_pack sums[OWN_ROWS][OWN_PACKS]) {
#if SPLIT > 1
  GLOBAL int* arrivals = (GLOBAL int*)args->zeros + own.index * TILE_WARPS + LOCAL_INDEX / 32 % TILE_WARPS;
  store_part(args, own, sums);
  synchronise_warp();
  const bool is_last = LOCAL_INDEX % 32 == 0 && count_arrival(arrivals, SPLIT);
  synchronise_warp();
  if (!as_uniform(is_last)) return false;
  add_parts(args, own, sums);
#endif
  return true;
}

FUNCTION void sum_tiles(const arguments* args, uint ring, int warpgroup) {
  NO_UNROLL for (uint round = TAKES_TURNS ? warpgroup : 0;; round += TAKES_TURNS ? 2 : 1) {
    const int index = GROUP_INDEX + round * args->groups;
    if (index >= args->tiles) return;
    const tile own = tile_at(args, index);
    // The second tile's addends must not hold up the first one's.
    if (TAKES_TURNS && round == 1) await_phase(first_addends_read(ring), 0);
    request_operands(args, own);
    sum_pack sums[OWN_ROWS][OWN_PACKS];
    clear(sums);
    if (own.part == 0) start_sums(args, own, sums);
    pin(sums);
    if (TAKES_TURNS && round == 0) arrive_as_warp(first_addends_read(ring));
    if (TAKES_TURNS && round > 0) await_phase(turn_of(ring, warpgroup), (round - 1) / 2);
    const uint last = multiply(ring, round, sums);
    if (TAKES_TURNS) arrive_as_warp(turn_of(ring, 1 - warpgroup));
    if (!ADMITS_AT_ONCE && index + args->groups >= args->tiles) admit_next_launch();
    AWAIT_PRODUCTS(0);
    pin(sums);
    if (!KEEPS_WEIGHTS) arrive_as_warp(emptied(ring, last));
#if PATCHES
    arrive_as_warp(patch_emptied(ring, round % PATCHES));
#endif
    if (join_parts(args, own, sums)) finish_tile(args, own, sums);
  }
}

LONE_KERNEL void matmul_persistent(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const uint ring = ring_in(scratch);
  const int warp = as_uniform(LOCAL_INDEX / 32);
  // The first warps of the third warpgroup are the feeders.
  const int feeder = warp - SUMMING_WARPS;
  const bool feeds = feeder >= 0 && feeder < FEEDERS;
  if (feeds) draft_map(args, feeder, draft_of(ring, feeder));
  if (warp == 0) create_barriers(ring, LOCAL_INDEX);
  // All work-groups write the same maps, into a place that no other launch touches.
  GLOBAL uchar* map = args->maps + feeder * MAP_BYTES;
  if (feeds) publish_map(map, draft_of(ring, feeder));
  // The other warps wait for that, since its fence would queue behind their loads.
  BARRIER();
  if (warp >= SUMMING_WARPS) {
    GIVE_UP_REGISTERS(24);
    if (feeds && LOCAL_INDEX % 32 == 0) feed_tiles(args, ring, feeder, map);
  } else {
    TAKE_REGISTERS(240);
    await_earlier_results();
    if (ADMITS_AT_ONCE) admit_next_launch();
    sum_tiles(args, ring, warp / 4);
  }
}
