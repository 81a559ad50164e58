// A team for few queries on NVIDIA's matrix unit: a warp, which takes 16 keys. A product does not care in
// which order it meets the features, so lanes load whole chunks straight into their fragments.

// A lane holds the rows `upper_row()` and 8 further on, and of their scores one pack of keys.
#define OWN_ROWS (ROWS > 8 ? 2 : 1)
#define EACH_ROW UNROLL for (int row = 0; row < OWN_ROWS; ++row)
// A line's chunks are shared by four lanes in Q and K, and by eight in V.
#define KEY_CHUNKS ((DEPTH + 31) / 32)
#define VALUE_CHUNKS ((VALUE_DEPTH + 63) / 64)

FUNCTION int upper_row() {
  return (uint)LOCAL_INDEX % 32 / 4;
}
FUNCTION int quarter() {
  return (uint)LOCAL_INDEX % 4;
}

FUNCTION void load_chunk(uint words[4], GLOBAL const uchar* data, int line, int chunk, int depth,
                         bool exists) {
  const uint4 run = read_chunk(data + (long)(line + chunk * 8) * 2, exists && chunk * 8 < depth);
  words[0] = run.x;
  words[1] = run.y;
  words[2] = run.z;
  words[3] = run.w;
}

// One feature of two keys.
FUNCTION uint pair_of_keys(const uint first[4], const uint second[4], int feature) {
  const uint low = first[feature / 2];
  const uint high = second[feature / 2];
  return feature % 2 == 0 ? (low & 0xffffu) | high << 16 : low >> 16 | (high & 0xffff0000u);
}

typedef struct {
  uint queries[2][KEY_CHUNKS][4];
  float tops[2];
  float totals[2];  // Of the lane's own keys.
  // For each feature of a chunk, the sums in two neighbouring chunks.
  float sums[2][VALUE_CHUNKS][8][2];
} team;

FUNCTION void start_team(const arguments* args, share own, team* state) {
  UNROLL for (int row = 0; row < 2; ++row) {
    const int line = queries_row(args, row_of(own, row * 8 + upper_row()));
    UNROLL for (int chunk = 0; chunk < KEY_CHUNKS; ++chunk) {
      load_chunk(state->queries[row][chunk], args->queries, line, chunk * 4 + quarter(), DEPTH,
                 row < OWN_ROWS);
    }
    state->tops[row] = -INFINITY;
    state->totals[row] = 0.0f;
    UNROLL for (int index = 0; index < VALUE_CHUNKS * 16; ++index) {
      state->sums[row][index / 16][index / 2 % 8][index % 2] = 0.0f;
    }
  }
}

// Turns one row's scores into weights, and rescales what it has summed so far.
FUNCTION void weigh(pack* scores, team* state, int row) {
  float top = state->tops[row];
  EACH_LANE top = fmax(top, LANE(*scores));
  top = fmax(top, exchange_in_warp(top, 1));
  top = fmax(top, exchange_in_warp(top, 2));
  const float decay = weight_of(state->tops[row], top);
  state->tops[row] = top;
  state->totals[row] *= decay;
  UNROLL for (int index = 0; index < VALUE_CHUNKS * 16; ++index) {
    state->sums[row][index / 16][index / 2 % 8][index % 2] *= decay;
  }
  EACH_LANE {
    LANE(*scores) = weight_of(LANE(*scores), top);
    state->totals[row] += LANE(*scores);
  }
}

FUNCTION void attend(const arguments* args, share own, band seen, int first_key, team* state,
                     LOCAL uint4* scratch) {
  const int warp_key = first_key + (uint)LOCAL_INDEX / 32 * 16;
  const int own_key = warp_key + quarter() * LANES;
  // These loads do not wait for the length, so they may bring what lies beyond it.
  uint keys[2][KEY_CHUNKS][4];
  UNROLL for (int block = 0; block < 2; ++block) {
    // This order makes a lane's two scores from each block one pack.
    const int key = warp_key + upper_row() / 2 * 4 + block * 2 + upper_row() % 2;
    UNROLL for (int chunk = 0; chunk < KEY_CHUNKS; ++chunk) {
      load_chunk(keys[block][chunk], args->keys, own.keys + key * KEYS_PITCH, chunk * 4 + quarter(), DEPTH,
                 key < args->key_count);
    }
  }
  uint values[VALUE_CHUNKS][LANES][4];
  UNROLL for (int chunk = 0; chunk < VALUE_CHUNKS; ++chunk) {
    EACH_LANE load_chunk(values[chunk][lane], args->values, own.values + (own_key + lane) * VALUES_PITCH,
                         chunk * 8 + upper_row(), VALUE_DEPTH, own_key + lane < args->key_count);
  }
  fetched operands[OWN_ROWS];
  EACH_ROW operands[row] = fetch_for_keys(args, row_of(own, row * 8 + upper_row()), own_key, true);

  pack scores[2] = {splat(0.0f), splat(0.0f)};
  UNROLL for (int step = 0; step < KEY_CHUNKS * 2; ++step) {
    const uint* upper = &state->queries[0][step / 2][step % 2 * 2];
    const uint* lower = &state->queries[1][step / 2][step % 2 * 2];
    const uint left[] = {upper[0], lower[0], upper[1], lower[1]};
    UNROLL for (int block = 0; block < 2; ++block) {
      const uint* right = &keys[block][step / 2][step % 2 * 2];
      multiply_fragments(&AT(scores[0], block * 2), &AT(scores[1], block * 2), left, right[0], right[1]);
    }
  }

  uint weights[4] = {0, 0, 0, 0};
  EACH_ROW {
    scores[row] = scores_of_keys(args, operands[row], scores[row], true, seen,
                                 query_of(args, own, row * 8 + upper_row()), own_key);
    weigh(&scores[row], state, row);
    weights[row] = pair_of(AT(scores[row], 0), AT(scores[row], 1), OPERAND_TYPE);
    weights[row + 2] = pair_of(AT(scores[row], 2), AT(scores[row], 3), OPERAND_TYPE);
  }
  UNROLL for (int chunk = 0; chunk < VALUE_CHUNKS; ++chunk) {
    UNROLL for (int word = 0; word < 4 * LANES; ++word) {
      if (own_key + word / 4 >= seen.length) values[chunk][word / 4][word % 4] = 0;
    }
    UNROLL for (int feature = 0; feature < 8; ++feature) {
      multiply_fragments(state->sums[0][chunk][feature], state->sums[1][chunk][feature], weights,
                         pair_of_keys(values[chunk][0], values[chunk][1], feature),
                         pair_of_keys(values[chunk][2], values[chunk][3], feature));
    }
  }
}

FUNCTION void leave_records(const team* state, LOCAL uint4* records) {
  EACH_ROW {
    float total = state->totals[row] + exchange_in_warp(state->totals[row], 1);
    total += exchange_in_warp(total, 2);
    if (row * 8 + upper_row() >= ROWS) continue;
    LOCAL uint4* record = records + ((uint)LOCAL_INDEX / 32 * ROWS + row * 8 + upper_row()) * RECORD_QUADS;
    if (quarter() == 0) record[0] = as_quad(state->tops[row], total, 0.0f, 0.0f);
    UNROLL for (int index = 0; index < VALUE_CHUNKS * 4; ++index) {
      const int quad = index / 4 * 16 + quarter() * 4 + index % 4;
      float sums[4];
      EACH_LANE sums[lane] = state->sums[row][index / 4][index % 2 * 4 + lane][index / 2 % 2];
      if (quad < VALUE_QUADS) record[1 + quad] = as_quad(sums[0], sums[1], sums[2], sums[3]);
    }
  }
}
