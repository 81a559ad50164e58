// Chooses a token for each row of logits, in two launches. A row is dealt out to chunks of RUN tokens, and
// the first launch finds each chunk's leader. In the second one work-group takes the row. It finds where
// top-k, top-p and the draw cut the order of the tokens by ever finer histograms, and passes over the chunks
// whose leader lies below the cut. Once few tokens are left, they go on a list in local memory, and a short
// list is simply sorted. Weights are integers, so that the order of their sums does not matter.

// Ranks are distinct, and order the tokens as the primitive does. NaN is above all else.
FUNCTION int token_bits(const arguments* args) {
  return 32 - clz(args->vocabulary);
}

FUNCTION ulong rank_of(const arguments* args, float logit, int token) {
  const uint bits = logit == 0.0f ? 0u : as_uint(logit);
  const uint key = logit != logit ? ~0u : logit < 0.0f ? ~bits : bits | 0x80000000u;
  return (ulong)key << token_bits(args) | (uint)(args->vocabulary - token);
}

FUNCTION int token_of(const arguments* args, ulong rank) {
  return args->vocabulary - (int)(rank & (((ulong)1 << token_bits(args)) - 1));
}

FUNCTION float logit_of(const arguments* args, ulong rank) {
  const uint key = (uint)(rank >> token_bits(args));
  return as_float(key >> 31 != 0 ? key & 0x7fffffffu : ~key);
}

FUNCTION float read_logit(const arguments* args, int start, int token) {
  return read_real(args->logits, logits_type, start + token * args->logits_stride);
}

#if FINDS_LEADERS

// All loads are issued before the first is used.
FUNCTION void read_chunk(const arguments* args, int start, int chunk, float logits[RUN]) {
  UNROLL for (int place = 0; place < RUN; ++place) {
    const int token = chunk + place * args->chunks;
    logits[place] = token < args->vocabulary ? read_logit(args, start, token) : -INFINITY;
  }
}

KERNEL void token_leaders(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  if (ITEM_INDEX >= args->items) return;
  const int chunk = ITEM_INDEX % args->chunks;
  float logits[RUN];
  read_chunk(args, logits_at(args, ITEM_INDEX / args->chunks), chunk, logits);
  float best = logits[0];
  int best_place = 0;
  UNROLL for (int place = 1; place < RUN; ++place) {
    const bool leads = logits[place] > best || logits[place] != logits[place];
    best = leads ? logits[place] : best;
    best_place = leads ? place : best_place;
  }
  ((GLOBAL ulong*)args->workspace)[ITEM_INDEX] = rank_of(args, best, chunk + best_place * args->chunks);
}

#else

#define BINS (1 << BIN_BITS)
#define OWN_BINS (BINS / GROUP_SIZE)
#define LIST_ROOM BINS
// The loads that a work-item has in flight.
#define TURNS 8

// A CPU takes one work-item, and its compiler is slow.
#if GROUP_SIZE == 1
#undef BARRIER
#define BARRIER()
#define EACH_TURN NO_UNROLL for (int turn = 0; turn < TURNS; ++turn)
#else
#define EACH_TURN UNROLL for (int turn = 0; turn < TURNS; ++turn)
#endif

// Each stage takes one or more passes over the row. One loop runs them all, which keeps the kernel small.
enum { CUTS_TOP_K, ADDS_WEIGHTS, CUTS_TOP_P, DRAWS, HAS_CHOSEN };

typedef struct {
  GLOBAL const ulong* leaders;
  int start;  // Of the logits.
  ulong best;
  float best_logit;
  float scale;  // From a difference of logits to a power of two.
  bool has_top_k;
  float top_p;
  float draw;
} row_facts;

// For the token at which the sum of the amounts, from the highest rank down, reaches a target. The leaders
// alone reach it no sooner than all tokens do, so a search among them may come first, to rule out most
// chunks.
typedef struct {
  int stage;
  bool takes_only_leaders;
  ulong target;
  ulong lowest;  // The ranks that are left.
  ulong highest;
  ulong before;  // The sum above those.
} search;

typedef struct {
  ulong sums[GROUP_SIZE];
  uint low_words[BINS];
  uint high_words[BINS];
  int members[BINS];  // One token of each bin.
  ulong sum_before_found;
  ulong bound;
  int found_bin;
  // The counts go on beyond the room. The list of ranks is good if neither does.
  int chunk_count;
  int rank_count;
  int chunks[LIST_ROOM];
  ulong ranks[LIST_ROOM];
} tables;

// Hillis and Steele's scan, by eights. Afterwards `sums` holds each work-item's running sum, or maximum.
FUNCTION void scan(LOCAL tables* shared, ulong own, bool takes_max) {
  shared->sums[LOCAL_INDEX] = own;
  BARRIER();
  for (int distance = 1; distance < GROUP_SIZE; distance *= 8) {
    UNROLL for (int step = 1; step < 8; ++step) {
      const ulong other = LOCAL_INDEX >= step * distance ? shared->sums[LOCAL_INDEX - step * distance] : 0;
      own = !takes_max ? own + other : other > own ? other : own;
    }
    BARRIER();
    shared->sums[LOCAL_INDEX] = own;
    BARRIER();
  }
}

FUNCTION int count_above(LOCAL const ulong* ranks, int count, ulong own) {
  int above = 0;
  _Pragma("unroll 8") for (int place = 0; place < count; ++place) above += ranks[place] > own;
  return above;
}

// The likeliest token has 2^31.
FUNCTION uint weight_of(row_facts row, float logit) {
  return (uint)(quick_exp2(fmax((logit - row.best_logit) * row.scale, -64.0f)) * 0x1p31f + 0.5f);
}

// Top-k counts tokens, and the other stages weigh them.
FUNCTION uint amount_of(row_facts row, search now, float logit) {
  return now.stage == CUTS_TOP_K ? 1 : weight_of(row, logit);
}

// A bin spans two to the power of this many ranks, and the first has the highest.
FUNCTION int shift_of(search now) {
  const ulong span = now.highest - now.lowest;
  return max(
      (span >> 32 != 0 ? 64 - (int)clz((uint)(span >> 32)) : 32 - (int)clz((uint)span | 1u)) - BIN_BITS, 0);
}

// Adds a token to its bin. While the weights are only added up, it gives the token's instead.
FUNCTION uint tally(const arguments* args, LOCAL tables* shared, row_facts row, search now, ulong rank) {
  if (rank < now.lowest || rank > now.highest) return 0;
  const uint amount = amount_of(row, now, logit_of(args, rank));
  if (now.stage == ADDS_WEIGHTS || amount == 0) return amount;
  const int bin = (int)((now.highest - rank) >> shift_of(now));
  if (ATOMIC_ADD(shared->low_words + bin, amount) > ~amount) ATOMIC_ADD(shared->high_words + bin, 1u);
  ATOMIC_MAX(shared->members + bin, token_of(args, rank));
  return 0;
}

// Every GROUP_SIZE-th from `first` on. Rank 0 stands for none.
FUNCTION void read_leaders(const arguments* args, row_facts row, int first, ulong ranks[TURNS]) {
  EACH_TURN {
    const int chunk = first + turn * GROUP_SIZE;
    ranks[turn] = chunk < args->chunks ? row.leaders[chunk] : 0;
  }
}

FUNCTION ulong read_rank(const arguments* args, int start, int token) {
  const float logit = read_logit(args, start, min(token, args->vocabulary - 1));
  return token < args->vocabulary ? rank_of(args, logit, token) : 0;
}

FUNCTION bool has_list(LOCAL const tables* shared) {
  return shared->chunk_count <= LIST_ROOM && shared->rank_count <= LIST_ROOM;
}

// Of the ranks from `lowest` on. No later search looks below that.
FUNCTION void try_to_list(const arguments* args, LOCAL tables* shared, row_facts row, ulong lowest) {
  if (LOCAL_INDEX == 0) shared->chunk_count = shared->rank_count = 0;
  BARRIER();
  NO_UNROLL for (int first = LOCAL_INDEX; first < args->chunks; first += TURNS * GROUP_SIZE) {
    ulong leaders[TURNS];
    read_leaders(args, row, first, leaders);
    EACH_TURN {
      const int place = leaders[turn] >= lowest ? ATOMIC_INCREMENT(&shared->chunk_count) : LIST_ROOM;
      if (place < LIST_ROOM) shared->chunks[place] = first + turn * GROUP_SIZE;
    }
  }
  BARRIER();
  const int count = shared->chunk_count <= LIST_ROOM ? shared->chunk_count * RUN : 0;
  NO_UNROLL for (int first = LOCAL_INDEX; first < count; first += TURNS * GROUP_SIZE) {
    ulong ranks[TURNS];
    EACH_TURN {
      const uint index = first + turn * GROUP_SIZE;
      const int token =
          index < count ? shared->chunks[index / RUN] + index % RUN * args->chunks : args->vocabulary;
      ranks[turn] = read_rank(args, row.start, token);
    }
    EACH_TURN {
      const int place = ranks[turn] >= lowest ? ATOMIC_INCREMENT(&shared->rank_count) : LIST_ROOM;
      if (place < LIST_ROOM) shared->ranks[place] = ranks[turn];
    }
  }
  BARRIER();
}

FUNCTION ulong tally_tokens(const arguments* args, LOCAL tables* shared, row_facts row, search now) {
  ulong own = 0;
  if (has_list(shared)) {
    for (int place = LOCAL_INDEX; place < shared->rank_count; place += GROUP_SIZE)
      own += tally(args, shared, row, now, shared->ranks[place]);
    return own;
  }
  const int count = now.takes_only_leaders ? args->chunks : args->vocabulary;
  NO_UNROLL for (int first = LOCAL_INDEX; first < count; first += TURNS * GROUP_SIZE) {
    ulong ranks[TURNS];
    if (now.takes_only_leaders) {
      read_leaders(args, row, first, ranks);
    } else {
      EACH_TURN ranks[turn] = read_rank(args, row.start, first + turn * GROUP_SIZE);
    }
    EACH_TURN own += tally(args, shared, row, now, ranks[turn]);
  }
  return own;
}

FUNCTION ulong amount_in(LOCAL const tables* shared, int bin) {
  return (ulong)shared->high_words[bin] << 32 | shared->low_words[bin];
}

// Leaves the total in the last of `sums`, and the bin in which the target is reached, if any, in `found_bin`.
FUNCTION void run_pass(const arguments* args, LOCAL tables* shared, row_facts row, search now) {
  const int first = LOCAL_INDEX * OWN_BINS;
  for (int bin = first; bin < first + OWN_BINS; ++bin) {
    shared->low_words[bin] = 0;
    shared->high_words[bin] = 0;
    shared->members[bin] = 0;
  }
  if (LOCAL_INDEX == 0) shared->found_bin = -1;
  BARRIER();
  ulong own = tally_tokens(args, shared, row, now);
  BARRIER();
  for (int bin = first; bin < first + OWN_BINS; ++bin) own += amount_in(shared, bin);
  scan(shared, own, false);
  ulong before = now.before + shared->sums[LOCAL_INDEX] - own;
  for (int bin = first; bin < first + OWN_BINS && before < now.target; ++bin) {
    if (before + amount_in(shared, bin) >= now.target) {
      shared->found_bin = bin;
      shared->sum_before_found = before;
    }
    before += amount_in(shared, bin);
  }
  BARRIER();
}

// Rounded down, and less than the total.
FUNCTION ulong share_of(ulong total, float share) {
  const ulong factor = (uint)(fmin(fmax(share, 0.0f), 0x1.fffffep-1f) * 0x1p32f);
  return (total >> 32) * factor + ((total & 0xffffffffu) * factor >> 32);
}

FUNCTION ulong top_p_target(row_facts row, ulong total) {
  const ulong share = share_of(total, row.top_p);
  return share == 0 ? 1 : share;
}

// What follows a search that has ended at the rank `lowest`, with this sum.
FUNCTION search next_search(row_facts row, search ended, ulong lowest, ulong sum) {
  search next = {ended.stage, false, ended.target, lowest, row.best, 0};
  if (ended.takes_only_leaders) return next;
  ++next.stage;
  if (next.stage == CUTS_TOP_P && !(row.top_p < 1.0f)) next.stage = DRAWS;
  next.takes_only_leaders = !row.has_top_k;
  next.target = next.stage == DRAWS ? share_of(sum, row.draw) + 1 : top_p_target(row, sum);
  return next;
}

// A search ends at a bin that holds one token.
FUNCTION search after_pass(const arguments* args, LOCAL const tables* shared, row_facts row, search now) {
  const int bin = shared->found_bin;
  if (bin < 0) return next_search(row, now, now.lowest, shared->sums[GROUP_SIZE - 1]);
  const int member = shared->members[bin];
  const float logit = read_logit(args, row.start, member);
  const ulong width = (ulong)1 << shift_of(now);
  now.before = shared->sum_before_found;
  if (width == 1 || amount_in(shared, bin) == amount_of(row, now, logit))
    return next_search(row, now, rank_of(args, logit, member), now.before + amount_in(shared, bin));
  now.highest -= bin * width;
  if (now.highest - now.lowest >= width) now.lowest = now.highest - width + 1;
  return now;
}

// A rank that at least top_k tokens reach, and few more: that of the top_k-th among the best of so many sets.
// `ranks` must hold each work-item's best leader.
#define SETS (GROUP_SIZE / 4)
FUNCTION ulong bound_by_sets(LOCAL tables* shared, int top_k) {
  LOCAL ulong* const bests = shared->ranks + GROUP_SIZE;
  ulong own = 0;
  UNROLL for (int member = 0; member < 4; ++member) {
    const ulong other = shared->ranks[LOCAL_INDEX * 4 % GROUP_SIZE + member];
    own = other > own ? other : own;
  }
  if (LOCAL_INDEX < SETS) bests[LOCAL_INDEX] = own;
  if (LOCAL_INDEX == 0) shared->bound = 0;
  BARRIER();
  if (LOCAL_INDEX < SETS && own != 0 && count_above(bests, SETS, own) == top_k - 1) shared->bound = own;
  BARRIER();
  return shared->bound;
}

// The work-item whose running sum is the first to reach a target that is not 0.
FUNCTION int first_to_reach(LOCAL tables* shared, ulong target) {
  BARRIER();
  if (shared->sums[LOCAL_INDEX] >= target && (LOCAL_INDEX == 0 || shared->sums[LOCAL_INDEX - 1] < target))
    shared->found_bin = LOCAL_INDEX;
  BARRIER();
  return shared->found_bin;
}

// All stages at once, if the list has the top_k tokens and a work-item for each of its ranks.
FUNCTION ulong choose_by_sorting(const arguments* args, LOCAL tables* shared, row_facts row, long top_k) {
  LOCAL ulong* const sorted = shared->ranks + GROUP_SIZE;
  const int count = shared->rank_count;
  if (LOCAL_INDEX < count) {
    const ulong own = shared->ranks[LOCAL_INDEX];
    sorted[count_above(shared->ranks, count, own)] = own;
  }
  BARRIER();
  const bool takes_part = LOCAL_INDEX < count && LOCAL_INDEX < top_k;
  scan(shared, takes_part ? weight_of(row, logit_of(args, sorted[LOCAL_INDEX])) : 0, false);
  const ulong total = shared->sums[GROUP_SIZE - 1];
  const ulong kept =
      shared->sums[first_to_reach(shared, row.top_p < 1.0f ? top_p_target(row, total) : total)];
  return sorted[first_to_reach(shared, share_of(kept, row.draw) + 1)];
}

KERNEL void token_choice(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL_STORAGE(storage, (sizeof(tables) + 15) / 16 * 16);
  LOCAL tables* const shared = (LOCAL tables*)storage;
  await_earlier_launches();
  const float largest = 0x1.fffffep127f;
  const float temperature = read_real(args->temperature, temperature_type, 0);
  const long top_k = read_integer(args->top_k, top_k_type, 0);
  row_facts row;
  row.leaders = (GLOBAL const ulong*)args->workspace + GROUP_INDEX * args->chunks;
  row.start = logits_at(args, GROUP_INDEX);
  row.scale = fmin(1.442695041f / temperature, largest);
  row.has_top_k = top_k > 0 && top_k < args->vocabulary;
  row.top_p = read_real(args->top_p, top_p_type, 0);
  row.draw = read_real(args->draws, draws_type, draws_at(args, GROUP_INDEX));

  ulong own = 0;
  for (int first = LOCAL_INDEX; first < args->chunks; first += TURNS * GROUP_SIZE) {
    ulong leaders[TURNS];
    read_leaders(args, row, first, leaders);
    EACH_TURN own = leaders[turn] > own ? leaders[turn] : own;
  }
  if (LOCAL_INDEX == 0) shared->chunk_count = shared->rank_count = LIST_ROOM + 1;
  shared->ranks[LOCAL_INDEX] = own;
  scan(shared, own, true);
  row.best = shared->sums[GROUP_SIZE - 1];
  row.best_logit = logit_of(args, row.best);

  const bool is_greedy = !(temperature > 0.0f && fabs(row.best_logit) < INFINITY);
  search now = {is_greedy       ? HAS_CHOSEN
                : row.has_top_k ? CUTS_TOP_K
                                : ADDS_WEIGHTS,
                row.has_top_k,
                row.has_top_k ? (ulong)top_k : ~(ulong)0,
                is_greedy ? row.best : rank_of(args, -largest, args->vocabulary - 1),
                row.best,
                0};
  if (SETS > 0 && now.stage == CUTS_TOP_K && top_k <= SETS) {
    const ulong bound = bound_by_sets(shared, (int)top_k);
    now.lowest = bound > now.lowest ? bound : now.lowest;
    now.takes_only_leaders = false;
  }
  NO_UNROLL while (now.stage != HAS_CHOSEN) {
    const bool wants_list = !now.takes_only_leaders && !has_list(shared);
    BARRIER();
    if (wants_list) try_to_list(args, shared, row, now.lowest);
    if (GROUP_SIZE > 1 && now.stage == CUTS_TOP_K && has_list(shared) && shared->rank_count <= GROUP_SIZE) {
      now.lowest = choose_by_sorting(args, shared, row, top_k);
      now.stage = HAS_CHOSEN;
    } else {
      run_pass(args, shared, row, now);
      now = after_pass(args, shared, row, now);
    }
  }
  if (LOCAL_INDEX == 0) {
    write_integer(args->result, result_type, result_at(args, GROUP_INDEX),
                  row.best_logit > -INFINITY ? token_of(args, now.lowest) : -1);
  }
}

#endif
