// Joining the records of few queries, in a fixed order. A work-item takes one quad of one row, as a pack.

// So many are loaded at once, which within a launch saves trips on its critical path.
#define BATCH (JOINS_IN_LAUNCH ? 16 : 8)

typedef struct {
  float top;
  float total;
  pack sums;
} joined;

FUNCTION joined no_keys() {
  const joined result = {-INFINITY, 0.0f, splat(0.0f)};
  return result;
}

FUNCTION uint4 as_quad(float x, float y, float z, float w) {
  const uint4 quad = {as_uint(x), as_uint(y), as_uint(z), as_uint(w)};
  return quad;
}

FUNCTION uint4 head_of(joined all) {
  return as_quad(all.top, all.total, 0.0f, 0.0f);
}

FUNCTION uint4 sums_of(joined all) {
  return as_quad(AT(all.sums, 0), AT(all.sums, 1), AT(all.sums, 2), AT(all.sums, 3));
}

// Adds the first `count` records, of which it gets the heads and one further quad each.
FUNCTION void join(joined* all, const uint4 heads[BATCH], const uint4 quads[BATCH], int count) {
  float top = all->top;
  UNROLL for (int index = 0; index < BATCH; ++index) {
    if (index < count) top = fmax(top, as_float(heads[index].x));
  }
  const float decay = weight_of(all->top, top);
  all->top = top;
  all->total *= decay;
  EACH_LANE LANE(all->sums) *= decay;
  UNROLL for (int index = 0; index < BATCH; ++index) {
    const float weight = weight_of(as_float(heads[index].x), top);
    const uint sums[] = {quads[index].x, quads[index].y, quads[index].z, quads[index].w};
    // A branch would let the compiler put off the loads.
    const bool exists = index < count;
    all->total = exists ? fma(as_float(heads[index].y), weight, all->total) : all->total;
    EACH_LANE LANE(all->sums) = exists ? fma(as_float(sums[lane]), weight, LANE(all->sums)) : LANE(all->sums);
  }
}

FUNCTION void store_result(const arguments* args, share own, int row, int quad, joined all) {
  const int count = min(VALUE_DEPTH - quad * 4, 4);
  pack result;
  EACH_LANE LANE(result) = unless_masked(LANE(all.sums) * (1.0f / all.total), all.total);
  check_result(result, count);
  store(args->result,
        result_strip(args, result_row(args, own.first_row + row), quad * 4, VALUE_DEPTH % 4 == 0 ? 4 : count),
        result);
}

#if SPLITS
FUNCTION uint4 load_quad(GLOBAL const uint4* source) {
#if JOINS_IN_LAUNCH
  return load_coherent(source);
#else
  return *source;
#endif
}

FUNCTION void join_parts(const arguments* args, share own) {
  NO_UNROLL for (uint place = LOCAL_INDEX; place < own.rows * VALUE_QUADS; place += GROUP_SIZE) {
    const int row = place / VALUE_QUADS;
    const int quad = place % VALUE_QUADS;
    joined all = no_keys();
    NO_UNROLL for (int first = 0; first < own.parts; first += BATCH) {
      uint4 heads[BATCH];
      uint4 quads[BATCH];
      UNROLL for (int index = 0; index < BATCH; ++index) {
        GLOBAL const uint4* record = record_of(args, own, min(first + index, own.parts - 1), row);
        heads[index] = load_quad(record);
        quads[index] = load_quad(record + 1 + quad);
      }
      join(&all, heads, quads, own.parts - first);
    }
    store_result(args, own, row, quad, all);
  }
}
#endif
