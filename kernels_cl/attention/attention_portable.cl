// softmax(scores(Q K^T)) V on any GPU, by online softmax, so that the scores are never stored. Both products
// take their operands from local memory, where a tile's keys and then its values use the same lines. A team
// shares OWN_ROWS queries. Each member has one pack of the tile's keys, and every TEAM-th pack of the result.

#define TEAM (KEY_TILE / LANES)
#define TEAMS (GROUP_SIZE / TEAM)
#define QUERY_TILE (TEAMS * OWN_ROWS)
#define PACKS_IN(depth) (((depth) + LANES - 1) / LANES)
#define OWN_PACKS ((PACKS_IN(VALUE_DEPTH) + TEAM - 1) / TEAM)
// An odd number of packs spreads neighbouring lines over the banks.
#define PITCH_OF(depth) (PACKS_IN(depth) | 1)
#define WIDEST (DEPTH > VALUE_DEPTH ? DEPTH : VALUE_DEPTH)
#define PASSES_OVER(lines, depth) (((lines) * PACKS_IN(depth) + GROUP_SIZE - 1) / GROUP_SIZE)
#define EACH_ROW UNROLL for (int row = 0; row < OWN_ROWS; ++row)
#define EACH_OWN_PACK UNROLL for (int index = 0; index < OWN_PACKS; ++index)

typedef struct {
  LOCAL float4* queries;
  LOCAL float4* lines;
  LOCAL float4* weights;
  LOCAL float* exchange;  // A number from each member for each query, and then a flag.
} tiles;

FUNCTION tiles tiles_in(LOCAL uint4* scratch) {
  tiles found;
  found.queries = (LOCAL float4*)scratch;
  found.lines = found.queries + QUERY_TILE * PITCH_OF(DEPTH);
  found.weights = found.lines + KEY_TILE * PITCH_OF(WIDEST);
  found.exchange = (LOCAL float*)(found.weights + QUERY_TILE * PITCH_OF(KEY_TILE));
  return found;
}

FUNCTION int own_member() {
  return (uint)LOCAL_INDEX % TEAM;
}
FUNCTION int own_row(int row) {
  return row * TEAMS + (uint)LOCAL_INDEX / TEAM;
}
// So that the members of a team read neighbouring lines.
FUNCTION uint line_of_key(uint key) {
  return key % LANES * TEAM + key / LANES;
}

FUNCTION pack as_pack(float4 run) {
  const pack values = {{run.x, run.y, run.z, run.w}};
  return values;
}
FUNCTION float4 as_run(pack values) {
  const float4 run = {AT(values, 0), AT(values, 1), AT(values, 2), AT(values, 3)};
  return run;
}

// Some lines of Q, K or V.
typedef struct {
  GLOBAL const uchar* data;
  int type, depth;
  bool has_quads;
  int start, pitch, count;
} source_lines;

// Packs are numbered line by line. What does not exist is zeros.
FUNCTION float4 read_pack(source_lines from, uint number) {
  const int line = number / PACKS_IN(from.depth);
  const int feature = number % PACKS_IN(from.depth) * LANES;
  const int place = from.start + line * from.pitch + feature;
  pack values = splat(0.0f);
  if (line < from.count && from.has_quads) read_quad(LANES_OF(values), from.data, from.type, place);
  EACH_LANE {
    if (line < from.count && !from.has_quads && feature + lane < from.depth)
      LANE(values) = read_real(from.data, from.type, place + lane);
  }
  return as_run(values);
}

// A work-item's share of a tile, on its way to local memory.
typedef struct {
  float4 packs[PASSES_OVER(KEY_TILE, WIDEST)];
} carrier;

FUNCTION void fetch_lines(source_lines from, int key, carrier* share) {
  from.start += key * from.pitch;
  from.count = min(from.count - key, KEY_TILE);
  UNROLL for (int pass = 0; pass < PASSES_OVER(KEY_TILE, WIDEST); ++pass) {
    if (pass < PASSES_OVER(KEY_TILE, from.depth))
      share->packs[pass] = read_pack(from, pass * GROUP_SIZE + LOCAL_INDEX);
  }
}

FUNCTION void store_lines(const carrier* share, int depth, LOCAL float4* lines) {
  UNROLL for (int pass = 0; pass < PASSES_OVER(KEY_TILE, WIDEST); ++pass) {
    const uint number = pass * GROUP_SIZE + LOCAL_INDEX;
    if (pass < PASSES_OVER(KEY_TILE, depth) && number < KEY_TILE * PACKS_IN(depth))
      lines[line_of_key(number / PACKS_IN(depth)) * PITCH_OF(depth) + number % PACKS_IN(depth)] =
          share->packs[pass];
  }
}

FUNCTION void stage_queries(source_lines from, LOCAL float4* queries) {
  UNROLL_DEPTH for (int pass = 0; pass < PASSES_OVER(QUERY_TILE, DEPTH); ++pass) {
    const uint number = pass * GROUP_SIZE + LOCAL_INDEX;
    const float4 run = read_pack(from, number);
    if (number < QUERY_TILE * PACKS_IN(DEPTH))
      queries[number / PACKS_IN(DEPTH) * PITCH_OF(DEPTH) + number % PACKS_IN(DEPTH)] = run;
  }
}

FUNCTION void multiply_keys(tiles staged, pack products[OWN_ROWS]) {
  EACH_ROW products[row] = splat(0.0f);
  UNROLL_DEPTH for (int depth = 0; depth < PACKS_IN(DEPTH); ++depth) {
    pack keys[LANES];
    EACH_LANE keys[lane] = as_pack(staged.lines[(lane * TEAM + own_member()) * PITCH_OF(DEPTH) + depth]);
    EACH_ROW {
      const pack query = as_pack(staged.queries[own_row(row) * PITCH_OF(DEPTH) + depth]);
      UNROLL for (int next = 0; next < LANES; ++next) EACH_LANE LANE(products[row]) =
          fma(AT(query, next), AT(keys[lane], next), LANE(products[row]));
    }
  }
}

typedef struct {
  float tops[OWN_ROWS];    // The highest scores so far.
  float totals[OWN_ROWS];  // Of the member's own weights. These and the sums are scaled by exp(-top).
  pack sums[OWN_ROWS][OWN_PACKS];
} attended;

FUNCTION LOCAL float* exchange_of(tiles staged, int row) {
  return staged.exchange + own_row(row) * TEAM;
}

// The exchange must hold each member's highest scores.
FUNCTION void weigh(tiles staged, pack scores[OWN_ROWS], attended* state) {
  EACH_ROW {
    float top = state->tops[row];
    UNROLL for (int member = 0; member < TEAM; ++member) top = higher(exchange_of(staged, row)[member], top);
    const float decay = weight_of(state->tops[row], top);
    state->tops[row] = top;
    EACH_LANE LANE(scores[row]) = weight_of(LANE(scores[row]), top);
    const float added = (AT(scores[row], 0) + AT(scores[row], 1)) + (AT(scores[row], 2) + AT(scores[row], 3));
    state->totals[row] = fma(state->totals[row], decay, added);
    EACH_OWN_PACK EACH_LANE LANE(state->sums[row][index]) *= decay;
    staged.weights[own_row(row) * PITCH_OF(KEY_TILE) + own_member()] = as_run(scores[row]);
  }
}

FUNCTION void add_values(tiles staged, attended* state) {
  UNROLL_DEPTH for (int member = 0; member < TEAM; ++member) {
    pack weights[OWN_ROWS];
    EACH_ROW weights[row] = as_pack(staged.weights[own_row(row) * PITCH_OF(KEY_TILE) + member]);
    UNROLL for (int next = 0; next < LANES; ++next) {
      EACH_OWN_PACK {
        const int own = min(index * TEAM + own_member(), PACKS_IN(VALUE_DEPTH) - 1);
        const pack values = as_pack(staged.lines[(next * TEAM + member) * PITCH_OF(VALUE_DEPTH) + own]);
        EACH_ROW EACH_LANE LANE(state->sums[row][index]) =
            fma(AT(weights[row], next), LANE(values), LANE(state->sums[row][index]));
      }
    }
  }
}

FUNCTION void store_results(const arguments* args, tiles staged, const attended* state, int batch,
                            int first_query) {
  EACH_ROW exchange_of(staged, row)[own_member()] = state->totals[row];
  BARRIER();
  EACH_ROW {
    float total = 0.0f;
    UNROLL for (int member = 0; member < TEAM; ++member) total += exchange_of(staged, row)[member];
    const int query = first_query + own_row(row);
    EACH_OWN_PACK {
      const int feature = (index * TEAM + own_member()) * LANES;
      if (query >= QUERY_COUNT || feature >= VALUE_DEPTH) continue;
      const int count = VALUE_DEPTH % LANES == 0 ? LANES : min(VALUE_DEPTH - feature, LANES);
      pack result;
      EACH_LANE LANE(result) = unless_masked(LANE(state->sums[row][index]) / total, total);
      check_result(result, count);
      store(args->result,
            result_strip(args, result_batch(args, batch) + result_query(args, query), feature, count),
            result);
    }
  }
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  LARGE_LOCAL_STORAGE(scratch);
  const tiles staged = tiles_in(scratch);
  const query_tile own = query_tile_of(args, GROUP_INDEX);
  const int first_query = own.index * QUERY_TILE;
  const int last_query = min(first_query + QUERY_TILE, QUERY_COUNT) - 1;
  const band seen = band_of(args, own.batch);
  const tour turns = tour_of(seen, first_query, last_query, KEY_TILE);
  const source_lines queries = {args->queries,
                                QUERIES_TYPE,
                                DEPTH,
                                QUERIES_HAVE_QUADS,
                                queries_batch(args, own.batch) + first_query * args->queries_pitch,
                                args->queries_pitch,
                                last_query + 1 - first_query};
  const source_lines keys = {args->keys, KEYS_TYPE,  DEPTH, KEYS_HAVE_QUADS, keys_batch(args, own.batch),
                             KEYS_PITCH, seen.length};
  const source_lines values = {
      args->values, VALUES_TYPE, VALUE_DEPTH, VALUES_HAVE_QUADS, values_batch(args, own.batch),
      VALUES_PITCH, seen.length};
  carrier share;
  fetch_lines(keys, key_at(turns, 0, KEY_TILE), &share);
  stage_queries(queries, staged.queries);
  attended state;
  EACH_ROW {
    state.tops[row] = -INFINITY;
    state.totals[row] = 0.0f;
    EACH_OWN_PACK state.sums[row][index] = splat(0.0f);
  }

  NO_UNROLL for (int turn = 0; turn < (MAY_NEED_UNSEEN ? turns.all : turns.seen); ++turn) {
#if MAY_NEED_UNSEEN
    bool needs_more = false;
    EACH_ROW needs_more |= needs_unseen(state.tops[row]);
    if (turn == turns.seen && !is_so_for_any(needs_more, (LOCAL int*)staged.exchange + QUERY_TILE * TEAM))
      break;
#endif
    const int first_key = key_at(turns, turn, KEY_TILE);
    store_lines(&share, DEPTH, staged.lines);
    fetch_lines(values, first_key, &share);
    BARRIER();

    pack scores[OWN_ROWS];
    multiply_keys(staged, scores);
    const bool is_at_edge = !sees_all(seen, first_query, last_query, first_key, KEY_TILE);
    const int key = first_key + own_member() * LANES;
    EACH_ROW {
      const int query = min(first_query + own_row(row), last_query);
      const fetched in = fetch_for_keys(args, own.batch * QUERY_COUNT + query, key, is_at_edge);
      scores[row] = scores_of_keys(args, in, scores[row], is_at_edge, seen, query, key);
      float highest = -INFINITY;
      EACH_LANE highest = higher(LANE(scores[row]), highest);
      exchange_of(staged, row)[own_member()] = highest;
    }
    BARRIER();

    store_lines(&share, VALUE_DEPTH, staged.lines);
    fetch_lines(keys, key_at(turns, turn + 1, KEY_TILE), &share);
    weigh(staged, scores, &state);
    BARRIER();
    add_values(staged, &state);
    BARRIER();
  }
  store_results(args, staged, &state, own.batch, first_query);
}
