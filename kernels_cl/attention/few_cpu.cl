// Few queries on a CPU device. One work-item is a whole part. Its vectors lie along the features, but for the
// scores of a block of LANES keys, which are one vector for each row.

#define DEPTH_PACKS ((DEPTH + LANES - 1) / LANES)
#define VALUE_PACKS ((VALUE_DEPTH + LANES - 1) / LANES)
#define EACH_ROW UNROLL for (int row = 0; row < ROWS; ++row)

FUNCTION pack load_features(GLOBAL const uchar* data, int type, int line, int depth, int index) {
  const int count = depth % LANES == 0 ? LANES : min(depth - index * LANES, LANES);
  return load(data, make_strip(type, CONTIGUOUS, line, index * LANES, count, 1, 0, 0));
}

// One head's lines may lie a page apart, where a processor's own prefetcher does not follow. A line beyond
// the buffer does no harm.
FUNCTION void request_features(GLOBAL const uchar* data, int type, long line, int depth) {
#if defined(__x86_64__) || defined(__aarch64__)
  UNROLL for (int byte = 0; byte < depth * bytes_of(type); byte += 64) {
    __builtin_prefetch((const void*)((size_t)data + line * bytes_of(type) + byte));
  }
#endif
}

// The sums of neighbouring lanes, of one vector and then of the other.
FUNCTION pack add_pairs(pack first, pack second) {
  return (pack)(first.even, second.even) + (pack)(first.odd, second.odd);
}

// Each lane gets the sum of one of the vectors.
FUNCTION pack add_across(pack products[LANES]) {
  UNROLL for (int count = LANES / 2; count > 0; count /= 2) {
    UNROLL for (int index = 0; index < LANES / 2; ++index) {
      if (index < count) products[index] = add_pairs(products[index * 2], products[index * 2 + 1]);
    }
  }
  return products[0];
}

// These two give their result in all lanes.
FUNCTION pack highest_lane(pack values) {
  UNROLL for (int count = 1; count < LANES; count *= 2) {
    values = higher((pack)(values.even, values.even), (pack)(values.odd, values.odd));
  }
  return values;
}

FUNCTION pack sum_of_lanes(pack values) {
  UNROLL for (int count = 1; count < LANES; count *= 2) values = add_pairs(values, values);
  return values;
}

typedef struct {
  pack queries[ROWS][DEPTH_PACKS];
  pack tops[ROWS];    // The same in all lanes.
  pack totals[ROWS];  // Of each lane's own keys.
  pack sums[ROWS][VALUE_PACKS];
} attended;

FUNCTION void attend(const arguments* args, share own, band seen, int first_key, attended* state) {
  const int present = min(seen.length - first_key, LANES);
  pack products[ROWS][LANES];
  NO_UNROLL for (int key = 0; key < LANES; ++key) {
    const int line = own.keys + (first_key + min(key, present - 1)) * KEYS_PITCH;
    request_features(args->keys, KEYS_TYPE, line + (long)LANES * KEYS_PITCH, DEPTH);
    pack sums[ROWS];
    EACH_ROW sums[row] = splat(0.0f);
    UNROLL for (int index = 0; index < DEPTH_PACKS; ++index) {
      const pack features = load_features(args->keys, KEYS_TYPE, line, DEPTH, index);
      EACH_ROW sums[row] += state->queries[row][index] * features;
    }
    EACH_ROW products[row][key] = sums[row];
  }

  pack weights[ROWS];
  pack decays[ROWS];
  NO_UNROLL for (int row = 0; row < ROWS; ++row) {
    const pack scores =
        scores_of_keys(args, fetch_for_keys(args, row_of(own, row), first_key, true),
                       add_across(products[row]), true, seen, query_of(args, own, row), first_key);
    const pack top = higher(highest_lane(scores), state->tops[row]);
    decays[row] = weight_of(state->tops[row], top);
    weights[row] = weight_of(scores, top);
    state->tops[row] = top;
    state->totals[row] = state->totals[row] * decays[row] + weights[row];
  }

  // As many features at a time as leave their sums in registers.
  NO_UNROLL for (int first = 0; first < VALUE_PACKS; first += HELD_PACKS) {
    pack sums[ROWS][HELD_PACKS];
    UNROLL for (int index = 0; index < HELD_PACKS; ++index) {
      EACH_ROW sums[row][index] = state->sums[row][first + index] * decays[row];
    }
    NO_UNROLL for (int key = 0; key < present; ++key) {
      const int line = own.values + (first_key + key) * VALUES_PITCH;
      if (first == 0)
        request_features(args->values, VALUES_TYPE, line + (long)LANES * VALUES_PITCH, VALUE_DEPTH);
      UNROLL for (int index = 0; index < HELD_PACKS; ++index) {
        const pack features = load_features(args->values, VALUES_TYPE, line, VALUE_DEPTH, first + index);
        EACH_ROW sums[row][index] += LANES_OF(weights[row])[key] * features;
      }
    }
    UNROLL for (int index = 0; index < HELD_PACKS; ++index) {
      EACH_ROW state->sums[row][first + index] = sums[row][index];
    }
  }
}

FUNCTION void store_row(const arguments* args, share own, int row, const attended* state) {
  const pack total = sum_of_lanes(state->totals[row]);
#if SPLITS
  GLOBAL float* record = (GLOBAL float*)record_of(args, own, own.part, row);
  record[0] = AT(state->tops[row], 0);
  record[1] = AT(total, 0);
  for (int feature = 0; feature < VALUE_QUADS * 4; ++feature)
    record[4 + feature] = ((const float*)state->sums[row])[feature];
#else
  NO_UNROLL for (int index = 0; index < VALUE_PACKS; ++index) {
    const int count = VALUE_DEPTH % LANES == 0 ? LANES : min(VALUE_DEPTH - index * LANES, LANES);
    const pack result = unless_masked(state->sums[row][index] * (1.0f / total), total);
    check_result(result, count);
    store(args->result, result_strip(args, result_row(args, own.first_row + row), index * LANES, count),
          result);
  }
#endif
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const share own = share_of(args, GROUP_INDEX);
  const band seen = band_of(args, own.batch);
  attended state;
  NO_UNROLL for (int row = 0; row < ROWS; ++row) {
    const int line = queries_row(args, row_of(own, row));
    UNROLL for (int index = 0; index < DEPTH_PACKS; ++index) {
      state.queries[row][index] = load_features(args->queries, QUERIES_TYPE, line, DEPTH, index);
    }
    state.tops[row] = splat(-INFINITY);
    state.totals[row] = splat(0.0f);
    UNROLL for (int index = 0; index < VALUE_PACKS; ++index) state.sums[row][index] = splat(0.0f);
  }
  const key_range keys = keys_of(args, own, seen);
  NO_UNROLL for (int tile = keys.first; tile < keys.end; tile += keys.step) {
    NO_UNROLL for (int key = tile; key < min(tile + KEY_TILE, seen.length); key += LANES) {
      attend(args, own, seen, key, &state);
    }
  }
  NO_UNROLL for (int row = 0; row < own.rows; ++row) store_row(args, own, row, &state);
}
