// Few queries on a GPU. The work-group is TEAMS teams, each with its own keys of every tile and its own
// online softmax. They meet only at the end, through records in local memory. The core supplies what a team
// does.

// The members of a cluster share each tile.
#define OWN_KEYS (KEY_TILE / CLUSTER_SIZE)

FUNCTION void request_lines(GLOBAL const uchar* data, int type, int start, int pitch, int depth, int count) {
#if PTX_ARCHITECTURE
  const uint pieces = (depth * bytes_of(type) + 127) / 128;
  UNROLL for (uint first = 0; first < OWN_KEYS * pieces; first += GROUP_SIZE) {
    const int line = (first + LOCAL_INDEX) / pieces;
    if (line < min(count, OWN_KEYS))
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

FUNCTION joined join_local(LOCAL const uint4* records, int count, int row, int quad) {
  joined all = no_keys();
  UNROLL for (int first = 0; first < count; first += BATCH) {
    uint4 heads[BATCH];
    uint4 quads[BATCH];
    UNROLL for (int index = 0; index < BATCH; ++index) {
      LOCAL const uint4* record = records + (min(first + index, count - 1) * ROWS + row) * RECORD_QUADS;
      heads[index] = record[0];
      quads[index] = record[1 + quad];
    }
    join(&all, heads, quads, count - first);
  }
  return all;
}

#if CLUSTER_SIZE > 1
// A cluster's first member has an inbox for the records of all, and after those a barrier.
FUNCTION uint barrier_of(LOCAL uint4* inbox) {
  return LOCAL_ADDRESS(inbox + CLUSTER_SIZE * ROWS * RECORD_QUADS);
}

FUNCTION void open_inbox(share own, LOCAL uint4* inbox) {
  if (own.member == 0 && LOCAL_INDEX == 0) {
    create_barrier(barrier_of(inbox), 1);
    arrive_and_announce(barrier_of(inbox), CLUSTER_SIZE * own.rows * RECORD_QUADS * 16);
  }
  arrive_in_cluster();
}

FUNCTION void send_records(share own, LOCAL const uint4* records, LOCAL uint4* inbox) {
  NO_UNROLL for (uint place = LOCAL_INDEX; place < own.rows * VALUE_QUADS; place += GROUP_SIZE) {
    const int row = place / VALUE_QUADS;
    const int quad = place % VALUE_QUADS;
    const joined all = join_local(records, TEAMS, row, quad);
    LOCAL uint4* record = inbox + (own.member * ROWS + row) * RECORD_QUADS;
    if (quad == 0) send_to_member(0, record, head_of(all), barrier_of(inbox));
    send_to_member(0, record + 1 + quad, sums_of(all), barrier_of(inbox));
  }
}
#endif

// Gives the result, or else leaves the part's records for the last one to join.
FUNCTION void finish_part(const arguments* args, share own, LOCAL uint4* records, int count) {
  const bool is_alone = !SPLITS || (JOINS_IN_LAUNCH && own.parts == 1);
  NO_UNROLL for (uint place = LOCAL_INDEX; place < own.rows * VALUE_QUADS; place += GROUP_SIZE) {
    const int row = place / VALUE_QUADS;
    const int quad = place % VALUE_QUADS;
    const joined all = join_local(records, count, row, quad);
    if (is_alone) store_result(args, own, row, quad, all);
#if SPLITS
    if (is_alone) continue;
    GLOBAL uint4* record = record_of(args, own, own.part, row);
    if (quad == 0) record[0] = head_of(all);
    record[1 + quad] = sums_of(all);
#endif
  }
#if SPLITS && JOINS_IN_LAUNCH
  if (!is_alone && arrives_last((GLOBAL int*)args->zeros + own.tile, own.parts, (LOCAL int*)records))
    join_parts(args, own);
#endif
}

CLUSTER_KERNEL void attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  DECLARE_CLUSTER;
  LARGE_LOCAL_STORAGE(scratch);
  const share own = share_of(args, GROUP_INDEX);
  const int own_key = own.member * OWN_KEYS;
#if CLUSTER_SIZE > 1
  LOCAL uint4* inbox = scratch + INBOX_START;
  open_inbox(own, inbox);
#endif
  if (STARTS_EARLY) request_tile(args, own, own.part * KEY_TILE + own_key, args->key_count);
  send_weights_ahead(args);
  if (CLUSTER_SIZE > 1) await_cluster();
  await_earlier_launches();

  team state;
  start_team(args, own, &state);
  const band seen = band_of(args, own.batch);
  const key_range keys = keys_of(args, own, seen);
  // The first tile's loads need not wait for the length, as one beyond it only adds nothing.
  int key = keys.first + own_key;
#if PTX_ARCHITECTURE  // With this hint, Mesa fails to build the loop of a split.
  NO_UNROLL
#endif
  do {
    request_tile(args, own, key + keys.step, min(keys.end, seen.length));
    attend(args, own, seen, key, &state, scratch);
    key += keys.step;
  } while (key < keys.end);
  leave_records(&state, scratch);
  BARRIER();

#if CLUSTER_SIZE > 1
  send_records(own, scratch, inbox);
  if (own.member != 0) return;
  await_members(barrier_of(inbox));
  finish_part(args, own, inbox, CLUSTER_SIZE);
#else
  finish_part(args, own, scratch, TEAMS);
#endif
}
