// softmax(scores(Q K^T)) V on any device, by online softmax, so that the scores are never stored. A pack's
// lanes are queries: the softmax needs no exchange between lanes, and keys and values are broadcast. On a
// GPU those pass through local memory, and TEAM work-items may share a query's keys and join their sums.

#define WIDTH (GROUP_SIZE / TEAM)

typedef struct {
  pack top;    // The highest score so far.
  pack total;  // This and the sums are scaled by exp(-top).
  pack sums[VALUE_DEPTH];
} attended;

// A `block` is KEY_BLOCK keys with their values, whose features are read RUN at a time.
#if NATIVE_VECTORS

typedef struct {
  GLOBAL const uchar* keys[KEY_BLOCK];
  GLOBAL const uchar* values[KEY_BLOCK];
} block;

FUNCTION block find_block(const arguments* args, int batch, int first_key, int length) {
  block found;
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    const int key = min(first_key + index, length - 1);
    found.keys[index] = args->keys + (long)(keys_batch(args, batch) + key * KEYS_PITCH) * bytes_of(KEYS_TYPE);
    found.values[index] =
        args->values + (long)(values_batch(args, batch) + key * VALUES_PITCH) * bytes_of(VALUES_TYPE);
  }
  return found;
}

FUNCTION void read_key(float features[RUN], const arguments* args, block from, int index, int depth) {
  UNROLL for (int next = 0; next < RUN; ++next) {
    features[next] = read_real(from.keys[index], KEYS_TYPE, depth + next);
  }
}

FUNCTION void read_value(float features[RUN], const arguments* args, block from, int index, int depth) {
  UNROLL for (int next = 0; next < RUN; ++next) {
    features[next] = read_real(from.values[index], VALUES_TYPE, depth + next);
  }
}

// A pack that is read whole just after its lanes were written stalls the processor. So these two go through
// all the packs for one query after another. LLVM's scattering stores would be slower.
#define ONE_BY_ONE _Pragma("clang loop vectorize(disable) unroll_count(8)")

FUNCTION void read_queries(pack query[DEPTH], const arguments* args, int batch, int first_query, int count) {
  const strip where = queries_strip(args, queries_batch(args, batch), first_query, count);
  NO_UNROLL for (int lane = 0; lane < LANES; ++lane) {
    const int place = place_of(where, min(lane, count - 1));
    ONE_BY_ONE for (int depth = 0; depth < DEPTH; ++depth) {
      LANES_OF(query[depth])
      [lane] = lane < count ? read_real(args->queries, where.type, place + depth) : 0.0f;
    }
  }
}

FUNCTION void write_results(const pack results[VALUE_DEPTH], const arguments* args, int batch,
                            int first_query, int count) {
  const strip where = result_strip(args, result_batch(args, batch), first_query, count);
  NO_UNROLL for (int lane = 0; lane < count; ++lane) {
    ONE_BY_ONE for (int depth = 0; depth < VALUE_DEPTH; ++depth) {
      write_real(args->result, where.type, place_of(where, lane) + result_feature(args, depth),
                 LANES_OF(results[depth])[lane]);
    }
  }
}

#else

// In local memory each key is followed by its value. Those past the end are zeros.
#define LINE (DEPTH + VALUE_DEPTH)
#define TILE_FLOATS (KEY_TILE * LINE)
#define JOIN_FLOATS (TEAM > 1 ? GROUP_SIZE + (VALUE_DEPTH + 1) * WIDTH : 0)
#define SHARED_FLOATS (TILE_FLOATS > JOIN_FLOATS ? TILE_FLOATS : JOIN_FLOATS)
typedef LOCAL const float* block;

FUNCTION void stage_tile(const arguments* args, int batch, int first_key, int length, LOCAL float* tile) {
  UNROLL for (int first = 0; first < TILE_FLOATS; first += GROUP_SIZE) {
    const uint index = first + LOCAL_INDEX;
    const int key = first_key + index / LINE;
    const int depth = index % LINE;
    float feature = 0.0f;
    if (key < length && depth < DEPTH) {
      feature = read_real(args->keys, KEYS_TYPE, keys_batch(args, batch) + key * KEYS_PITCH + depth);
    } else if (key < length) {
      feature = read_real(args->values, VALUES_TYPE,
                          values_batch(args, batch) + key * VALUES_PITCH + depth - DEPTH);
    }
    if (index < TILE_FLOATS) tile[index] = feature;
  }
}

FUNCTION void read_key(float features[RUN], const arguments* args, block from, int index, int depth) {
#if RUN == 4
  const float4 run = *(LOCAL const float4*)(from + index * LINE + depth);
  const float parts[] = {run.x, run.y, run.z, run.w};
  UNROLL for (int next = 0; next < RUN; ++next) features[next] = parts[next];
#else
  features[0] = from[index * LINE + depth];
#endif
}

FUNCTION void read_value(float features[RUN], const arguments* args, block from, int index, int depth) {
  read_key(features, args, from, index, DEPTH + depth);
}

#endif

// Only the first `present` keys of the block exist.
FUNCTION void attend(const arguments* args, attended* state, const pack query[DEPTH], block keys, int batch,
                     band seen, int first_key, int present, bool is_at_edge, int first_query, int count) {
  pack scores[KEY_BLOCK];
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) scores[index] = splat(0.0f);
  UNROLL_DEPTH for (int depth = 0; depth < DEPTH; depth += RUN) {
    UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
      float key[RUN];
      read_key(key, args, keys, index, depth);
      UNROLL for (int next = 0; next < RUN; ++next) {
        EACH_LANE LANE(scores[index]) += LANE(query[depth + next]) * key[next];
      }
    }
  }

  pack top = state->top;
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    const int row = batch * args->key_count + min(first_key + index, args->key_count - 1);
    scores[index] = scores_of(args, fetch(args, row, 0, first_query, count), scores[index], is_at_edge,
                              seen.position + first_query - first_key - index, 1);
    if (index >= present) scores[index] = splat(-INFINITY);
    EACH_LANE LANE(top) = higher(LANE(scores[index]), LANE(top));
  }
  pack decay;
  EACH_LANE LANE(decay) = weight_of(LANE(state->top), LANE(top));
  EACH_LANE LANE(state->total) *= LANE(decay);
  state->top = top;
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    EACH_LANE LANE(scores[index]) = weight_of(LANE(scores[index]), LANE(top));
    EACH_LANE LANE(state->total) += LANE(scores[index]);
  }

  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; depth += RUN) {
    pack* sums = &state->sums[depth];
    UNROLL for (int next = 0; next < RUN; ++next) EACH_LANE LANE(sums[next]) *= LANE(decay);
    UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
      // A CPU's block repeats the last value, and an infinite one times a weight of 0 would be NaN.
      if (NATIVE_VECTORS && index >= present) break;
      float value[RUN];
      read_value(value, args, keys, index, depth);
      UNROLL for (int next = 0; next < RUN; ++next) {
        EACH_LANE LANE(sums[next]) += LANE(scores[index]) * value[next];
      }
    }
  }
}

#if TEAM > 1
// The members add their sums in turn, so that results repeat bit for bit.
FUNCTION void join_team(attended* state, LOCAL float* scratch) {
  const int member = LOCAL_INDEX / WIDTH;
  LOCAL float* tops = scratch + LOCAL_INDEX % WIDTH;
  LOCAL float* joined = tops + GROUP_SIZE;
  tops[member * WIDTH] = AT(state->top, 0);
  BARRIER();
  float top = tops[0];
  UNROLL for (int other = 1; other < TEAM; ++other) top = higher(tops[other * WIDTH], top);
  const float decay = weight_of(AT(state->top, 0), top);

  NO_UNROLL for (int turn = TEAM - 1; turn >= 0; --turn) {
    if (member == turn) {
      UNROLL for (int depth = 0; depth <= VALUE_DEPTH; ++depth) {
        float* own = depth < VALUE_DEPTH ? &AT(state->sums[depth], 0) : &AT(state->total, 0);
        *own = *own * decay + (turn < TEAM - 1 ? joined[depth * WIDTH] : 0.0f);
        joined[depth * WIDTH] = *own;
      }
    }
    BARRIER();
  }
}
#endif

WORK_ITEM void attend_queries(const arguments* args, int group, int item, LOCAL float* tile) {
  const query_tile own = query_tile_of(args, group);
  const int batch = own.batch;
  const int tile_query = own.index * WIDTH * LANES;
  const int last_query = min(tile_query + WIDTH * LANES, QUERY_COUNT) - 1;
  const int wanted = tile_query + item % WIDTH * LANES;
  // Surplus work-items repeat the first query, since they must reach every barrier.
  const int first_query = wanted < QUERY_COUNT ? wanted : tile_query;
  const band seen = band_of(args, batch);
  const int count = lanes_left(QUERY_COUNT - first_query);

  pack query[DEPTH];
#if NATIVE_VECTORS
  read_queries(query, args, batch, first_query, count);
#else
  UNROLL_DEPTH for (int depth = 0; depth < DEPTH; ++depth) {
    query[depth] =
        load(args->queries, queries_strip(args, queries_batch(args, batch) + depth, first_query, count));
  }
#endif
  attended state;
  state.top = splat(-INFINITY);
  state.total = splat(0.0f);
  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; ++depth) state.sums[depth] = splat(0.0f);

#if NATIVE_VECTORS
  const tour keys = tour_of(seen, tile_query, last_query, KEY_BLOCK);
  NO_UNROLL for (int turn = 0; turn < keys.all; ++turn) {
    if (turn == keys.seen) {
      float lowest = INFINITY;
      UNROLL_LANES for (int lane = 0; lane < count; ++lane) lowest = fmin(lowest, AT(state.top, lane));
      if (!MAY_NEED_UNSEEN || !needs_unseen(lowest)) break;
    }
    const int key = key_at(keys, turn, KEY_BLOCK);
    const block found = find_block(args, batch, key, seen.length);
    // Most blocks get code without guards.
    if (sees_all(seen, tile_query, last_query, key, KEY_BLOCK)) {
      attend(args, &state, query, found, batch, seen, key, KEY_BLOCK, false, first_query, count);
    } else {
      attend(args, &state, query, found, batch, seen, key, seen.length - key, true, first_query, count);
    }
  }
#else
  const tour keys = tour_of(seen, tile_query, last_query, KEY_TILE);
  NO_UNROLL for (int turn = 0; turn < (MAY_NEED_UNSEEN ? keys.all : keys.seen); ++turn) {
#if MAY_NEED_UNSEEN
    if (turn == keys.seen && !is_so_for_any(needs_unseen(AT(state.top, 0)), (LOCAL int*)tile + SHARED_FLOATS))
      break;
#endif
    const int first_key = key_at(keys, turn, KEY_TILE);
    const bool is_at_edge = !sees_all(seen, tile_query, last_query, first_key, KEY_TILE);
    stage_tile(args, batch, first_key, seen.length, tile);
    BARRIER();
    NO_UNROLL for (int round = 0; round < KEY_TILE / KEY_BLOCK / TEAM; ++round) {
      const int line = (round * TEAM + item / WIDTH) * KEY_BLOCK;
      const int key = first_key + line;
      attend(args, &state, query, tile + line * LINE, batch, seen, key, seen.length - key, is_at_edge,
             first_query, count);
    }
    BARRIER();
  }
#if TEAM > 1
  join_team(&state, tile);
#endif
#endif
  if (wanted >= QUERY_COUNT || item >= WIDTH) return;

  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; ++depth) {
    pack result;
    EACH_LANE LANE(result) = unless_masked(LANE(state.sums[depth]) / LANE(state.total), LANE(state.total));
    check_result(result, count);
#if NATIVE_VECTORS
    state.sums[depth] = result;
#else
    const int base = result_batch(args, batch) + result_feature(args, depth);
    store(args->result, result_strip(args, base, first_query, count), result);
#endif
  }
#if NATIVE_VECTORS
  write_results(state.sums, args, batch, first_query, count);
#endif
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
#if NATIVE_VECTORS
  attend_queries(args, GROUP_INDEX, LOCAL_INDEX, 0);
#else
  LOCAL_STORAGE(scratch, SHARED_FLOATS * 4 + 16);
  attend_queries(args, GROUP_INDEX, LOCAL_INDEX, (LOCAL float*)scratch);
#endif
}
