// softmax(scores(Q K^T)) V on mma.sync, by online softmax. Each warp takes 16 queries, and its scores stay in
// registers: the sums of the first product already have the layout of the second's left operand. Tiles of
// keys and values stream through two stages of local memory.

#define QUERY_TILE (GROUP_SIZE / 32 * 16)
#define KEY_PACKS (KEY_TILE / 32)
// The instruction's depth is 16. Lines are one chunk longer than that, which spreads ldmatrix over the banks.
#define STEPS ((DEPTH + 15) / 16)
#define VALUE_STEPS ((VALUE_DEPTH + 15) / 16)
#define LINE_BYTES ((STEPS > VALUE_STEPS ? STEPS : VALUE_STEPS) * 32 + 16)
#define TILE_BYTES (KEY_TILE * LINE_BYTES)

// Lines from `count` on, and the depth's tail, become zeros. Keys and values are stored in the order that
// makes a lane's scores whole packs; their product does not care.
FUNCTION void copy_lines(uint destination, GLOBAL const uchar* data, int start, int pitch, int count,
                         int lines, int depth, bool is_reordered) {
  const uint chunks = (depth + 15) / 16 * 2;
  UNROLL for (uint first = 0; first < lines * chunks; first += GROUP_SIZE) {
    const uint line = (first + LOCAL_INDEX) / chunks;
    const uint chunk = (first + LOCAL_INDEX) % chunks;
    const int source = is_reordered ? column_in_line(line) : line;
    if (lines * chunks % GROUP_SIZE != 0 && line >= lines) break;
    copy_chunk(destination + line * LINE_BYTES + chunk * 16,
               data + (long)(start + source * pitch + chunk * 8) * 2, source < count && chunk * 8 < depth);
  }
}

FUNCTION void copy_tile(const arguments* args, uint stages, int batch, int key) {
  const uint stage = stages + key / KEY_TILE % 2 * (2 * TILE_BYTES);
  const int count = args->key_count - key;
  if (count > 0) {
    copy_lines(stage, args->keys, keys_batch(args, batch) + key * args->keys_pitch, args->keys_pitch, count,
               KEY_TILE, DEPTH, true);
    copy_lines(stage + TILE_BYTES, args->values, values_batch(args, batch) + key * args->values_pitch,
               args->values_pitch, count, KEY_TILE, VALUE_DEPTH, true);
  }
  commit_copies();
}

FUNCTION void multiply_keys(uint queries, uint keys, pack scores[2][KEY_PACKS]) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int index = 0; index < 2 * KEY_PACKS; ++index) scores[index % 2][index / 2] = splat(0.0f);
  UNROLL for (int step = 0; step < STEPS; ++step) {
    uint left[4];
    load_matrices(left, queries + lane % 16 * LINE_BYTES + step * 32 + lane / 16 * 16);
    UNROLL for (int block = 0; block < KEY_TILE / 8; block += 2) {
      uint right[4];
      load_matrices(
          right, keys + (block * 8 + lane / 16 * 8 + lane % 8) * LINE_BYTES + step * 32 + lane / 8 % 2 * 16);
      UNROLL for (int next = 0; next < 2; ++next) {
        multiply_fragments(&FRAGMENT_SUM(scores, 0, block + next, 0),
                           &FRAGMENT_SUM(scores, 0, block + next, 2), left, right[next * 2],
                           right[next * 2 + 1]);
      }
    }
  }
}

FUNCTION void multiply_values(pack weights[2][KEY_PACKS], uint values, float sums[2][VALUE_STEPS * 4]) {
  const int lane = LOCAL_INDEX % 32;
  UNROLL for (int step = 0; step < KEY_TILE / 16; ++step) {
    uint left[4];
    UNROLL for (int index = 0; index < 4; ++index) {
      const float* pair = &FRAGMENT_SUM(weights, 0, step * 2 + index / 2, index % 2 * 2);
      left[index] = pair_of_halves(pair[0], pair[1]);
    }
    UNROLL for (int depth = 0; depth < VALUE_STEPS; ++depth) {
      uint right[4];
      load_transposed_matrices(right,
                               values + (step * 16 + lane % 16) * LINE_BYTES + depth * 32 + lane / 16 * 16);
      UNROLL for (int next = 0; next < 2; ++next) {
        multiply_fragments(&sums[0][depth * 4 + next * 2], &sums[1][depth * 4 + next * 2], left,
                           right[next * 2], right[next * 2 + 1]);
      }
    }
  }
}

// Good to two units in the last place, far below the rounding of the weights to f16.
FUNCTION float quick_exp(float value) {
  return quick_exp2(value * 1.44269504f);
}

// Turns one query's products into weights, and rescales what it has summed so far. Four lanes share a query.
FUNCTION void weigh(const arguments* args, int row, int first_key, pack scores[KEY_PACKS], float* top,
                    float* total, float sums[VALUE_STEPS * 4]) {
  float highest = *top;
  UNROLL for (int index = 0; index < KEY_PACKS; ++index) {
    const int key = first_key + index * 32 + LOCAL_INDEX % 4 * 8;
    const int inside = key < args->key_count ? key : 0;
    scores[index] =
        finish(args, fetch(args, row, 0, inside, lanes_left(args->key_count - inside)), scores[index]);
    if (first_key + KEY_TILE > args->key_count) {
      EACH_LANE LANE(scores[index]) = key + lane < args->key_count ? LANE(scores[index]) : -INFINITY;
    }
    EACH_LANE highest = fmax(highest, LANE(scores[index]));
  }
  highest = fmax(highest, exchange_in_warp(highest, 1));
  highest = fmax(highest, exchange_in_warp(highest, 2));
  // While all scores are masked the weights must be exp(-inf), not exp(-inf + inf).
  const float shift = highest == -INFINITY ? 0.0f : highest;
  const float decay = quick_exp(*top - shift);
  *top = highest;
  *total *= decay;
  UNROLL for (int index = 0; index < VALUE_STEPS * 4; ++index) sums[index] *= decay;
  UNROLL for (int index = 0; index < KEY_PACKS; ++index) {
    EACH_LANE {
      LANE(scores[index]) = quick_exp(LANE(scores[index]) - shift);
      *total += LANE(scores[index]);
    }
  }
}

// The warp's results pass through the lines that held its queries, to leave in whole packs.
FUNCTION void store_results(const arguments* args, LOCAL uchar* lines, int batch, int first_query,
                            float totals[2], float sums[2][VALUE_STEPS * 4]) {
  const int own = LOCAL_INDEX % 32;
  UNROLL for (int row = 0; row < 2; ++row) {
    float total = totals[row] + exchange_in_warp(totals[row], 1);
    total += exchange_in_warp(total, 2);
    const bool is_zero = ZEROES_NAN_ROWS && !(total > 0.0f);
    const float scale = 1.0f / total;
    LOCAL uint* line = (LOCAL uint*)(lines + (row * 8 + own / 4) * LINE_BYTES) + own % 4;
    UNROLL for (int block = 0; block < VALUE_STEPS * 2; ++block) {
      line[block * 4] =
          is_zero ? 0 : pair_of_halves(sums[row][block * 2] * scale, sums[row][block * 2 + 1] * scale);
    }
  }
  synchronise_warp();
  const int packs = VALUE_DEPTH / LANES;
  UNROLL for (int first = 0; first < 16 * packs; first += 32) {
    const int line = (first + own) / packs;
    const int index = (first + own) % packs;
    if (line >= 16 || first_query + line >= args->query_count) break;
    const uint4 run = ((LOCAL const uint4*)(lines + line * LINE_BYTES))[index];
    const uint pairs[] = {run.x, run.y, run.z, run.w};
    pack values;
    EACH_LANE LANE(values) = lane % 2 == 0 ? low_half(pairs[lane / 2]) : high_half(pairs[lane / 2]);
    const int base = result_batch(args, batch) + result_query(args, first_query + line);
    store(args->result, result_strip(args, base, index * LANES, LANES), values);
  }
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const uint stages = LOCAL_ADDRESS(scratch) + QUERY_TILE * LINE_BYTES;
  const int batch = (uint)GROUP_INDEX / args->query_tiles;
  const int tile_query = (GROUP_INDEX - batch * args->query_tiles) * QUERY_TILE;
  const int warp_line = LOCAL_INDEX / 32 * 16;
  const int first_query = tile_query + warp_line;
  copy_lines(LOCAL_ADDRESS(scratch), args->queries,
             queries_batch(args, batch) + tile_query * args->queries_pitch, args->queries_pitch,
             args->query_count - tile_query, QUERY_TILE, DEPTH, false);
  copy_tile(args, stages, batch, 0);

  float tops[2] = {-INFINITY, -INFINITY};
  float totals[2] = {0.0f, 0.0f};
  float sums[2][VALUE_STEPS * 4] = {{0.0f}};
  NO_UNROLL for (int key = 0; key < args->key_count; key += KEY_TILE) {
    if (key > 0) BARRIER();
    copy_tile(args, stages, batch, key + KEY_TILE);
    AWAIT_COPIES(1);
    BARRIER();
    if (first_query >= args->query_count) continue;

    const uint stage = stages + key / KEY_TILE % 2 * (2 * TILE_BYTES);
    pack scores[2][KEY_PACKS];
    multiply_keys(LOCAL_ADDRESS(scratch) + warp_line * LINE_BYTES, stage, scores);
    UNROLL for (int row = 0; row < 2; ++row) {
      const int query = min(first_query + row * 8 + LOCAL_INDEX % 32 / 4, args->query_count - 1);
      weigh(args, batch * args->query_count + query, key, scores[row], &tops[row], &totals[row], sums[row]);
    }
    multiply_values(scores, stage + TILE_BYTES, sums);
  }
  synchronise_warp();
  store_results(args, (LOCAL uchar*)scratch + warp_line * LINE_BYTES, batch, first_query, totals, sums);
}
