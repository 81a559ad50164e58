// softmax(scores(Q K^T)) V on a CPU, by online softmax, so that the scores are never stored. A pack's lanes
// are queries: the softmax needs no exchange between lanes, and keys and values are broadcast.

typedef struct {
  pack top;    // The highest score so far.
  pack total;  // This and the sums are scaled by exp(-top).
  pack sums[VALUE_DEPTH];
} attended;

// A `block` is KEY_BLOCK keys with their values, whose features are read RUN at a time.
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

// Only the first `present` keys of the block exist.
FUNCTION void attend(const arguments* args, attended* state, const pack query[DEPTH], block keys, int batch,
                     band seen, int first_key, int present, bool is_at_edge, int first_query, int count) {
  pack scores[KEY_BLOCK];
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) scores[index] = splat(0.0f);
  NO_UNROLL for (int depth = 0; depth < DEPTH; depth += RUN) {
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

  NO_UNROLL for (int depth = 0; depth < VALUE_DEPTH; depth += RUN) {
    pack* sums = &state->sums[depth];
    UNROLL for (int next = 0; next < RUN; ++next) EACH_LANE LANE(sums[next]) *= LANE(decay);
    UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
      // A block repeats the last value, and an infinite one times a weight of 0 would be NaN.
      if (index >= present) break;
      float value[RUN];
      read_value(value, args, keys, index, depth);
      UNROLL for (int next = 0; next < RUN; ++next) {
        EACH_LANE LANE(sums[next]) += LANE(scores[index]) * value[next];
      }
    }
  }
}

WORK_ITEM void attend_queries(const arguments* args, int group) {
  const query_tile own = query_tile_of(args, group);
  const int batch = own.batch;
  const int first_query = own.index * LANES;
  const int last_query = min(first_query + LANES, QUERY_COUNT) - 1;
  const band seen = band_of(args, batch);
  const int count = lanes_left(QUERY_COUNT - first_query);

  pack query[DEPTH];
  read_queries(query, args, batch, first_query, count);
  attended state;
  state.top = splat(-INFINITY);
  state.total = splat(0.0f);
  NO_UNROLL for (int depth = 0; depth < VALUE_DEPTH; ++depth) state.sums[depth] = splat(0.0f);

  const tour keys = tour_of(seen, first_query, last_query, KEY_BLOCK);
  NO_UNROLL for (int turn = 0; turn < keys.all; ++turn) {
    if (turn == keys.seen) {
      float lowest = INFINITY;
      UNROLL_LANES for (int lane = 0; lane < count; ++lane) lowest = fmin(lowest, AT(state.top, lane));
      if (!MAY_NEED_UNSEEN || !needs_unseen(lowest)) break;
    }
    const int key = key_at(keys, turn, KEY_BLOCK);
    const block found = find_block(args, batch, key, seen.length);
    // Most blocks get code without guards.
    if (sees_all(seen, first_query, last_query, key, KEY_BLOCK)) {
      attend(args, &state, query, found, batch, seen, key, KEY_BLOCK, false, first_query, count);
    } else {
      attend(args, &state, query, found, batch, seen, key, seen.length - key, true, first_query, count);
    }
  }

  NO_UNROLL for (int depth = 0; depth < VALUE_DEPTH; ++depth) {
    state.sums[depth] = unless_masked(state.sums[depth] / state.total, state.total);
    check_result(state.sums[depth], count);
  }
  write_results(state.sums, args, batch, first_query, count);
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  attend_queries(args, GROUP_INDEX);
}
