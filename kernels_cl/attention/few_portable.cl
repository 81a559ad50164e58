// A team for few queries on any GPU. It takes a pack of four keys, and each member eight of their features.

#define MEMBERS (GROUP_SIZE / TEAMS)
#define EACH_ROW UNROLL for (int row = 0; row < ROWS; ++row)
#define EACH_FEATURE UNROLL for (int feature = 0; feature < 8; ++feature)

// Halves stay as they are loaded, so that no load waits for the one before it. All else is floats.
typedef struct {
  uint words[8];
} features;

FUNCTION int own_feature() {
  return (uint)LOCAL_INDEX % MEMBERS * 8;
}

// Zeros, if the line does not exist or ends before them.
FUNCTION features load_features(GLOBAL const uchar* data, int type, bool lies_in_chunks, int line, int depth,
                                bool exists) {
  features result;
  if (!lies_in_chunks) {
    EACH_FEATURE {
      const int place = own_feature() + feature;
      result.words[feature] = as_uint(exists && place < depth ? read_real(data, type, line + place) : 0.0f);
    }
    return result;
  }
  UNROLL for (int index = 0; index < bytes_of(type) / 2; ++index) {
    const uint4 chunk = read_chunk(data + (long)(line + own_feature()) * bytes_of(type) + index * 16,
                                   exists && own_feature() < depth);
    const uint words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
    UNROLL for (int word = 0; word < 4; ++word) result.words[index * 4 + word] = words[word];
  }
  return result;
}

FUNCTION float feature_of(const features* from, int type, bool lies_in_chunks, int feature) {
  if (!is_half(type) || !lies_in_chunks) return as_float(from->words[feature]);
  return half_in_pair(from->words[feature / 2], feature % 2, type);
}

// Gives each member the sums of all members' products.
FUNCTION void add_in_team(pack products[ROWS], LOCAL uint4* scratch) {
#if PTX_ARCHITECTURE
  UNROLL for (int mask = 1; mask < MEMBERS; mask *= 2) {
    EACH_ROW EACH_LANE LANE(products[row]) += exchange_in_warp(LANE(products[row]), mask);
  }
#else
  EACH_ROW scratch[row * GROUP_SIZE + LOCAL_INDEX] =
      as_quad(AT(products[row], 0), AT(products[row], 1), AT(products[row], 2), AT(products[row], 3));
  BARRIER();
  EACH_ROW products[row] = splat(0.0f);
  NO_UNROLL for (int member = 0; member < MEMBERS; ++member) {
    EACH_ROW {
      const uint4 quad = scratch[row * GROUP_SIZE + LOCAL_INDEX / MEMBERS * MEMBERS + member];
      const uint words[] = {quad.x, quad.y, quad.z, quad.w};
      EACH_LANE LANE(products[row]) += as_float(words[lane]);
    }
  }
  BARRIER();
#endif
}

typedef struct {
  features queries[ROWS];
  float tops[ROWS];
  float totals[ROWS];
  float sums[ROWS][8];
} team;

FUNCTION void start_team(const arguments* args, share own, team* state) {
  EACH_ROW {
    state->queries[row] = load_features(args->queries, QUERIES_TYPE, QUERIES_IN_CHUNKS,
                                        queries_row(args, row_of(own, row)), DEPTH, true);
    state->tops[row] = -INFINITY;
    state->totals[row] = 0.0f;
    EACH_FEATURE state->sums[row][feature] = 0.0f;
  }
}

FUNCTION void attend(const arguments* args, share own, band seen, int first_key, team* state,
                     LOCAL uint4* scratch) {
  const int key = first_key + (uint)LOCAL_INDEX / MEMBERS * LANES;
  features keys[LANES];
  features values[LANES];
  fetched operands[ROWS];
  EACH_LANE keys[lane] = load_features(args->keys, KEYS_TYPE, KEYS_IN_CHUNKS,
                                       own.keys + (key + lane) * KEYS_PITCH, DEPTH, key + lane < seen.length);
  EACH_LANE values[lane] =
      load_features(args->values, VALUES_TYPE, VALUES_IN_CHUNKS, own.values + (key + lane) * VALUES_PITCH,
                    VALUE_DEPTH, key + lane < seen.length);
  EACH_ROW operands[row] = fetch_for_keys(args, row_of(own, row), key, true);

  pack scores[ROWS];
  EACH_ROW scores[row] = splat(0.0f);
  EACH_LANE EACH_FEATURE EACH_ROW {
    LANE(scores[row]) = fma(feature_of(&state->queries[row], QUERIES_TYPE, QUERIES_IN_CHUNKS, feature),
                            feature_of(&keys[lane], KEYS_TYPE, KEYS_IN_CHUNKS, feature), LANE(scores[row]));
  }
  add_in_team(scores, scratch);

  EACH_ROW {
    scores[row] = scores_of_keys(args, operands[row], scores[row], true, seen, query_of(args, own, row), key);
    float top = state->tops[row];
    EACH_LANE top = fmax(top, LANE(scores[row]));
    const float decay = weight_of(state->tops[row], top);
    state->tops[row] = top;
    state->totals[row] *= decay;
    EACH_FEATURE state->sums[row][feature] *= decay;
    EACH_LANE {
      LANE(scores[row]) = weight_of(LANE(scores[row]), top);
      state->totals[row] += LANE(scores[row]);
    }
  }
  EACH_LANE EACH_FEATURE EACH_ROW {
    state->sums[row][feature] =
        fma(LANE(scores[row]), feature_of(&values[lane], VALUES_TYPE, VALUES_IN_CHUNKS, feature),
            state->sums[row][feature]);
  }
}

FUNCTION void leave_records(const team* state, LOCAL uint4* records) {
  EACH_ROW {
    LOCAL uint4* record = records + ((uint)LOCAL_INDEX / MEMBERS * ROWS + row) * RECORD_QUADS;
    if (own_feature() == 0) record[0] = as_quad(state->tops[row], state->totals[row], 0.0f, 0.0f);
    UNROLL for (int first = 0; first < 8; first += 4) {
      const float* sums = &state->sums[row][first];
      if (own_feature() + first < VALUE_DEPTH)
        record[1 + (own_feature() + first) / 4] = as_quad(sums[0], sums[1], sums[2], sums[3]);
    }
  }
}
