// softmax(scores(Q K^T)) V on NVIDIA's matrix units, by online softmax. Each warp takes 16 queries, and its
// scores stay in registers: the sums of the first product already have the layout of the second's left
// operand. Tiles of keys and values stream through two stages of local memory. The unit supplies the two
// products, and `chunk_place` for the layout that they read.

// Lines from `count` on, and the depth's tail, become zeros. Keys and values are stored in the order that
// makes a lane's scores whole packs; their product does not care.
FUNCTION void copy_lines(uint destination, GLOBAL const uchar* data, int start, int pitch, int count,
                         int lines, int depth, bool is_reordered) {
  // A power of two, so that each pass moves a work-item's line by a constant.
  const uint sharers = depth <= 32 ? 4 : depth <= 64 ? 8 : depth <= 128 ? 16 : 32;
  const uint line = LOCAL_INDEX / sharers;
  const uint chunk = LOCAL_INDEX % sharers;
  if (chunk >= (depth + 15) / 16 * 2) return;
  const int source = is_reordered ? column_in_line(line) : line;
  GLOBAL const uchar* own = data + (long)(start + source * pitch + chunk * 8) * 2;
  UNROLL for (uint first = 0; first < lines; first += GROUP_SIZE / sharers) {
    const int further = is_reordered ? column_in_line(first) : first;
    copy_chunk(destination + chunk_place(first + line, chunk, lines), own + (long)pitch * (further * 2),
               source + further < count && chunk * 8 < depth);
  }
}

typedef struct {
  uint address;
  int keys, values;  // The offsets of the batch.
} ring;

FUNCTION uint stage_of(ring stages, uint turn) {
  return stages.address + turn % 2 * (2 * KEY_TILE * LINE_BYTES);
}

FUNCTION void copy_tile(const arguments* args, ring stages, int turn, int key, int length) {
  copy_lines(stage_of(stages, turn), args->keys, stages.keys + key * KEYS_PITCH, KEYS_PITCH, length - key,
             KEY_TILE, DEPTH, true);
  copy_lines(stage_of(stages, turn) + KEY_TILE * LINE_BYTES, args->values, stages.values + key * VALUES_PITCH,
             VALUES_PITCH, length - key, KEY_TILE, VALUE_DEPTH, true);
  commit_copies();
}

#define EACH_ROW UNROLL for (int row = 0; row < 2; ++row)
#define EACH_KEY_PACK UNROLL for (int index = 0; index < KEY_PACKS; ++index)

// Turns the products of a lane's two queries into scores.
FUNCTION void score(const arguments* args, band seen, int batch, const int queries[2], int first_key,
                    bool is_at_edge, pack scores[2][KEY_PACKS]) {
  EACH_KEY_PACK {
    const int key = first_key + LOCAL_INDEX % 4 * 8 + index * 32;
    fetched in;
    EACH_ROW {
      if (row == 0 || !QUERIES_SHARE_OPERANDS)
        in = fetch_for_keys(args, batch * QUERY_COUNT + queries[row], key, is_at_edge);
      scores[row][index] = scores_of_keys(args, in, scores[row][index], is_at_edge, seen, queries[row], key);
    }
  }
}

// Turns one query's scores into weights, and rescales what it has summed so far. Four lanes share a query.
FUNCTION void weigh(pack scores[KEY_PACKS], float* top, float* total, float sums[OWN_SUMS]) {
  float highest = *top;
  EACH_KEY_PACK {
    float in_pack = AT(scores[index], 0);
    EACH_LANE in_pack = fmax(in_pack, LANE(scores[index]));
    highest = fmax(highest, in_pack);
  }
  highest = fmax(highest, exchange_in_warp(highest, 1));
  highest = fmax(highest, exchange_in_warp(highest, 2));
  const float decay = weight_of(*top, highest);
  *top = highest;
  *total *= decay;
  UNROLL for (int index = 0; index < VALUE_STEPS * 4; ++index) sums[index] *= decay;
  EACH_KEY_PACK EACH_LANE {
    LANE(scores[index]) = weight_of(LANE(scores[index]), highest);
    *total += LANE(scores[index]);
  }
}

// The warp's results pass through the lines that held its queries, to leave in whole packs.
FUNCTION void store_results(const arguments* args, LOCAL uchar* queries, int batch, int first_query,
                            float totals[2], float sums[2][OWN_SUMS]) {
  const int own = LOCAL_INDEX % 32;
  const int warp_line = LOCAL_INDEX / 32 * 16;
  EACH_ROW {
    float total = totals[row] + exchange_in_warp(totals[row], 1);
    total += exchange_in_warp(total, 2);
    const bool is_zero = unless_masked(1.0f, total) == 0.0f;
    const float scale = 1.0f / total;
    UNROLL for (int block = 0; block < VALUE_STEPS * 2; ++block) {
      const float low = sums[row][block * 2] * scale;
      const float high = sums[row][block * 2 + 1] * scale;
      // The weights were rounded, so their mean of the values can lie just beyond the largest.
      check_result_one(fmax(fabs(low), fabs(high)));
      ((LOCAL uint*)(queries + chunk_place(warp_line + row * 8 + own / 4, block, QUERY_TILE)))[own % 4] =
          is_zero ? 0 : pair_of(low, high, OPERAND_TYPE);
    }
  }
  synchronise_warp();
  const int packs = VALUE_DEPTH / LANES;
  UNROLL for (int first = 0; first < 16 * packs; first += 32) {
    const int line = (first + own) / packs;
    const int index = (first + own) % packs;
    if (line >= 16 || first_query + line >= QUERY_COUNT) break;
    const uint4 run = *(LOCAL const uint4*)(queries + chunk_place(warp_line + line, index, QUERY_TILE));
    const uint pairs[] = {run.x, run.y, run.z, run.w};
    pack values;
    EACH_LANE LANE(values) = half_in_pair(pairs[lane / 2], lane % 2, OPERAND_TYPE);
    const int base = result_batch(args, batch) + result_query(args, first_query + line);
    store(args->result, result_strip(args, base, index * LANES, LANES), values);
  }
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const uint skipped = -LOCAL_ADDRESS(scratch) % ALIGNMENT;
  const uint queries = LOCAL_ADDRESS(scratch) + skipped;
  const query_tile own = query_tile_of(args, IN_ORDER(GROUP_INDEX));
  const int tile_query = own.index * QUERY_TILE;
  const int first_query = tile_query + as_uniform(LOCAL_INDEX / 32) * 16;
  const ring stages = {queries + QUERY_TILE * LINE_BYTES, keys_batch(args, own.batch),
                       values_batch(args, own.batch)};
  const int queries_start = queries_batch(args, own.batch) + tile_query * args->queries_pitch;
  await_earlier_launches();
  copy_lines(queries, args->queries, queries_start, args->queries_pitch, QUERY_COUNT - tile_query, QUERY_TILE,
             DEPTH, false);
  const band seen = band_of(args, own.batch);
  const tour keys = tour_of(seen, tile_query, min(tile_query + QUERY_TILE, QUERY_COUNT) - 1, KEY_TILE);

  float tops[2] = {-INFINITY, -INFINITY};
  float totals[2] = {0.0f, 0.0f};
  float sums[2][OWN_SUMS] = {{0.0f}};
  int own_queries[2];
  EACH_ROW own_queries[row] = min(first_query + row * 8 + LOCAL_INDEX % 32 / 4, QUERY_COUNT - 1);
  const bool has_queries = first_query < QUERY_COUNT;
  int turn = 0;
  NO_UNROLL for (int turns = keys.seen;; turns = keys.all) {
    if (turn < turns) copy_tile(args, stages, turn, key_at(keys, turn, KEY_TILE), seen.length);
    NO_UNROLL for (; turn < turns; ++turn) {
      AWAIT_COPIES(0);
      share_copies();
      BARRIER();
      if (turn + 1 < turns) copy_tile(args, stages, turn + 1, key_at(keys, turn + 1, KEY_TILE), seen.length);
      if (WARPS_ARE_FREE && !has_queries) continue;

      pack scores[2][KEY_PACKS];
      multiply_keys(queries, stage_of(stages, turn), scores);
      if (has_queries) {
        const int key = key_at(keys, turn, KEY_TILE);
        if (sees_all(seen, first_query, first_query + 15, key, KEY_TILE)) {
          score(args, seen, own.batch, own_queries, key, false, scores);
        } else {
          score(args, seen, own.batch, own_queries, key, true, scores);
        }
        EACH_ROW weigh(scores[row], &tops[row], &totals[row], sums[row]);
      }
      multiply_values(scores, stage_of(stages, turn) + KEY_TILE * LINE_BYTES, sums);
    }
    if (!MAY_NEED_UNSEEN || turns == keys.all) break;
    if (!is_so_for_any(has_queries && needs_unseen(fmin(tops[0], tops[1])),
                       (LOCAL int*)scratch + LARGE_LOCAL_BYTES / 4 - 1))
      break;
  }
  // With no key to see, the queries may still be on their way to where the results go.
  if (turn == 0) {
    commit_copies();
    AWAIT_COPIES(0);
    BARRIER();
  }
  synchronise_warp();
  store_results(args, (LOCAL uchar*)scratch + skipped, own.batch, first_query, totals, sums);
}
