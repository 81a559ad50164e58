// Few queries on a GPU. The work-group is TEAMS teams, each with its own keys of every tile and its own
// online softmax. They meet only at the end, through records in local memory. The core supplies what a team
// does.

FUNCTION void request_lines(GLOBAL const uchar* data, int type, int start, int pitch, int depth, int count) {
#if PTX_ARCHITECTURE
  const uint pieces = (depth * bytes_of(type) + 127) / 128;
  UNROLL for (uint first = 0; first < KEY_TILE * pieces; first += GROUP_SIZE) {
    const int line = (first + LOCAL_INDEX) / pieces;
    if (line < min(count, KEY_TILE))
      prefetch_line(data + (long)(start + line * pitch) * bytes_of(type) +
                    (first + LOCAL_INDEX) % pieces * 128);
  }
#endif
}

// Starts a tile on its way into the last cache. All launches share that, so it is safe while one still
// writes.
FUNCTION void request_tile(const arguments* args, share own, int key, int end) {
  if (key >= end) return;
  request_lines(args->keys, KEYS_TYPE, own.keys + key * KEYS_PITCH, KEYS_PITCH, DEPTH, end - key);
  request_lines(args->values, VALUES_TYPE, own.values + key * VALUES_PITCH, VALUES_PITCH, VALUE_DEPTH,
                end - key);
}

FUNCTION joined join_teams(LOCAL const uint4* records, int row, int quad) {
  joined all = no_keys();
  UNROLL for (int first = 0; first < TEAMS; first += BATCH) {
    uint4 heads[BATCH];
    uint4 quads[BATCH];
    UNROLL for (int index = 0; index < BATCH; ++index) {
      LOCAL const uint4* record = records + (min(first + index, TEAMS - 1) * ROWS + row) * RECORD_QUADS;
      heads[index] = record[0];
      quads[index] = record[1 + quad];
    }
    join(&all, heads, quads, TEAMS - first);
  }
  return all;
}

KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LARGE_LOCAL_STORAGE(scratch);
  const share own = share_of(args, GROUP_INDEX);
  if (STARTS_EARLY) request_tile(args, own, own.part * KEY_TILE, args->key_count);
  send_weights_ahead(args);
  await_earlier_launches();

  team state;
  start_team(args, own, &state);
  const band seen = band_of(args, own.batch);
  const key_range keys = keys_of(args, own, seen);
  // The first tile's loads need not wait for the length, as one beyond it only adds nothing.
  int key = keys.first;
  NO_UNROLL do {
    request_tile(args, own, key + keys.step, min(keys.end, seen.length));
    attend(args, own, seen, key, &state, scratch);
    key += keys.step;
  }
  while (key < keys.end);
  leave_records(&state, scratch);
  BARRIER();

  const bool is_alone = !SPLITS || (JOINS_IN_LAUNCH && own.parts == 1);
  NO_UNROLL for (uint place = LOCAL_INDEX; place < own.rows * VALUE_QUADS; place += GROUP_SIZE) {
    const int row = place / VALUE_QUADS;
    const int quad = place % VALUE_QUADS;
    const joined all = join_teams(scratch, row, quad);
    if (is_alone) store_result(args, own, row, quad, all);
#if SPLITS
    if (is_alone) continue;
    GLOBAL uint4* record = record_of(args, own, own.part, row);
    if (quad == 0) record[0] = as_quad(all.top, all.total, 0.0f, 0.0f);
    record[1 + quad] = as_quad(AT(all.sums, 0), AT(all.sums, 1), AT(all.sums, 2), AT(all.sums, 3));
#endif
  }
#if SPLITS && JOINS_IN_LAUNCH
  if (!is_alone && arrives_last((GLOBAL int*)args->zeros + own.tile, own.parts, (LOCAL int*)scratch))
    join_parts(args, own);
#endif
}
