// Stages rows of the left operand as floats, with zeros after their end. A producer, such as a norm, is
// computed on that way. Each run of BYTE_CODES packs is dealt out, so that a pack's lanes meet neighbouring
// bytes.

#define DEPTH_PACKS ((DEPTH + LANES - 1) / LANES)
#define ROW_PACKS ((DEPTH_PACKS + BYTE_CODES - 1) / BYTE_CODES * BYTE_CODES)

FUNCTION int length_of_pack(int index) {
  return DEPTH % LANES == 0 ? LANES : min(DEPTH - index * LANES, LANES);
}

FUNCTION pack within_depth(pack values, int index, float beyond) {
  NO_UNROLL for (int lane = length_of_pack(index); lane < LANES; ++lane) LANES_OF(values)[lane] = beyond;
  return values;
}

// Of two packs in a row.
FUNCTION pack even_lanes(pack first, pack second) {
  return (pack)(first.even, second.even);
}
FUNCTION pack odd_lanes(pack first, pack second) {
  return (pack)(first.odd, second.odd);
}

// Afterwards pack p holds the values whose place leaves the remainder p.
FUNCTION void deal_out(LOCAL pack* run) {
  UNROLL for (int round = 1; round < BYTE_CODES; round *= 2) {
    pack dealt[BYTE_CODES];
    UNROLL for (int pair = 0; pair < BYTE_CODES / 2; ++pair) {
      dealt[pair] = even_lanes(run[2 * pair], run[2 * pair + 1]);
      dealt[pair + BYTE_CODES / 2] = odd_lanes(run[2 * pair], run[2 * pair + 1]);
    }
    UNROLL for (int index = 0; index < BYTE_CODES; ++index) run[index] = dealt[index];
  }
}

#if HAS_PRODUCER

FUNCTION pack produce(const arguments* args, int index, const pack* totals, int stage) {
  return producer_finish(args, producer_fetch(args, 0, 0, index * LANES, length_of_pack(index)), totals,
                         stage);
}

FUNCTION void stage_row(const arguments* args, int row, LOCAL pack* staged) {
  pack totals[STAGES];
  UNROLL for (int stage = 0; stage < STAGES; ++stage) {
    const int mode = mode_of(stage);
    pack running = splat(identity_of(mode));
    NO_UNROLL for (int index = 0; index < DEPTH_PACKS; ++index) {
      running =
          combine(mode, running, within_depth(produce(args, index, totals, stage), index, identity_of(mode)));
    }
    UNROLL for (int round = 1; round < LANES; round *= 2) {
      running = combine(mode, even_lanes(running, running), odd_lanes(running, running));
    }
    totals[stage] = running;
  }
  NO_UNROLL for (int index = 0; index < DEPTH_PACKS; ++index) {
    staged[index] = within_depth(produce(args, index, totals, STAGES), index, 0.0f);
  }
}

#else

FUNCTION void stage_row(const arguments* args, int row, LOCAL pack* staged) {
  NO_UNROLL for (int index = 0; index < DEPTH_PACKS; ++index) {
    staged[index] =
        load(args->left, left_strip(args, left_row(args, row), index * LANES, length_of_pack(index)));
  }
}

#endif

// Rows past the end repeat the last one.
FUNCTION void stage_rows(const arguments* args, int first_row, LOCAL pack* staged) {
  NO_UNROLL for (int row = 0; row < ROWS; ++row) {
    LOCAL pack* own = staged + row * ROW_PACKS;
    stage_row(args, min(first_row + row, ROW_COUNT - 1), own);
    for (int index = DEPTH_PACKS; index < ROW_PACKS; ++index) own[index] = splat(0.0f);
    NO_UNROLL for (int index = 0; index < ROW_PACKS; index += BYTE_CODES) deal_out(own + index);
  }
}
