// softmax(scores(Q K^T)) V on any device, by online softmax, so that the scores are never stored. A pack's
// lanes are queries: the softmax needs no exchange between lanes, and keys and values are broadcast. On a
// GPU, TEAM work-items share a query's keys and join their sums at the end.

#define WIDTH (GROUP_SIZE / TEAM)

typedef struct {
  pack top;    // The highest score so far.
  pack total;  // This and the sums are scaled by exp(-top).
  pack sums[VALUE_DEPTH];
} attended;

FUNCTION real higher(real left, real right) {
  return left > right ? left : right;
}

// While all scores are masked the weights must be exp(-inf), not exp(-inf + inf).
FUNCTION real weight_of(real score, real top) {
  return exp(score - (top == -INFINITY ? (real)0.0f : top));
}

// RUN features of a key or value: four where a GPU can read them as one vector, or else one.
FUNCTION void read_features(float features[RUN], GLOBAL const uchar* data, int type, int place) {
#if RUN == 4
  read_quad(features, data, type, place);
#else
  features[0] = read_real(data, type, place);
#endif
}

FUNCTION void attend(const arguments* args, attended* state, const pack query[DEPTH], int batch,
                     int first_key, int present, int first_query, int count) {
  int keys[KEY_BLOCK];
  int values[KEY_BLOCK];
  pack scores[KEY_BLOCK];
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    const int key = first_key + min(index, present - 1);
    keys[index] = keys_batch(args, batch) + key * args->keys_pitch;
    values[index] = values_batch(args, batch) + key * args->values_pitch;
    scores[index] = splat(0.0f);
  }
  UNROLL_DEPTH for (int depth = 0; depth < DEPTH; depth += RUN) {
    UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
      float key[RUN];
      read_features(key, args->keys, KEYS_TYPE, keys[index] + depth);
      UNROLL for (int next = 0; next < RUN; ++next) EACH_LANE LANE(scores[index]) +=
          LANE(query[depth + next]) * key[next];
    }
  }

  pack top = state->top;
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    const int row = batch * args->key_count + first_key + min(index, present - 1);
    scores[index] = finish(args, fetch(args, row, 0, first_query, count), scores[index]);
    EACH_LANE LANE(top) = higher(LANE(scores[index]), LANE(top));
  }
  pack decay;
  EACH_LANE LANE(decay) = weight_of(LANE(state->top), LANE(top));
  EACH_LANE LANE(state->total) *= LANE(decay);
  state->top = top;
  UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
    EACH_LANE LANE(scores[index]) = weight_of(LANE(scores[index]), LANE(top));
    if (index < present) EACH_LANE LANE(state->total) += LANE(scores[index]);
  }

  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; depth += RUN) {
    pack* sums = &state->sums[depth];
    UNROLL for (int next = 0; next < RUN; ++next) EACH_LANE LANE(sums[next]) *= LANE(decay);
    UNROLL for (int index = 0; index < KEY_BLOCK; ++index) {
      float value[RUN];
      read_features(value, args->values, VALUES_TYPE, values[index] + depth);
      UNROLL for (int next = 0; next < RUN; ++next) {
        if (index < present) EACH_LANE LANE(sums[next]) += LANE(scores[index]) * value[next];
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

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int batch = (uint)GROUP_INDEX / args->query_tiles;
  const int wanted = ((GROUP_INDEX - batch * args->query_tiles) * WIDTH + LOCAL_INDEX % WIDTH) * LANES;
  // Surplus work-items repeat the first query, since they must reach every barrier.
  const int first_query = wanted < args->query_count ? wanted : 0;
  const int count = lanes_left(args->query_count - first_query);

  pack query[DEPTH];
  UNROLL_DEPTH for (int depth = 0; depth < DEPTH; ++depth) {
    query[depth] =
        load(args->queries, queries_strip(args, queries_batch(args, batch) + depth, first_query, count));
  }
  attended state;
  state.top = splat(-INFINITY);
  state.total = splat(0.0f);
  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; ++depth) state.sums[depth] = splat(0.0f);

  // Whole blocks come first, so that their code has no guards.
  int key = LOCAL_INDEX / WIDTH * KEY_BLOCK;
  NO_UNROLL for (; key + KEY_BLOCK <= args->key_count; key += TEAM * KEY_BLOCK) {
    attend(args, &state, query, batch, key, KEY_BLOCK, first_query, count);
  }
  if (key < args->key_count)
    attend(args, &state, query, batch, key, args->key_count - key, first_query, count);
#if TEAM > 1
  LOCAL_STORAGE(scratch, (GROUP_SIZE + (VALUE_DEPTH + 1) * WIDTH) * 4);
  join_team(&state, (LOCAL float*)scratch);
#endif
  if (wanted >= args->query_count || LOCAL_INDEX >= WIDTH) return;

  UNROLL_DEPTH for (int depth = 0; depth < VALUE_DEPTH; ++depth) {
    pack result;
    EACH_LANE {
      LANE(result) = LANE(state.sums[depth]) / LANE(state.total);
      if (ZEROES_NAN_ROWS) LANE(result) = LANE(state.total) > 0.0f ? LANE(result) : (real)0.0f;
    }
    const int base = result_batch(args, batch) + result_feature(args, depth);
    store(args->result, result_strip(args, base, first_query, count), result);
  }
}
