// Random numbers by Philox4x32-10, as the host makes them. A work-item takes one block of four.

FUNCTION void philox(uint words[4], ulong key) {
  UNROLL for (uint round = 0; round < 10; ++round) {
    const ulong first = (ulong)0xD2511F53u * words[0];
    const ulong second = (ulong)0xCD9E8D57u * words[2];
    words[0] = (uint)(second >> 32) ^ words[1] ^ ((uint)key + round * 0x9E3779B9u);
    words[1] = (uint)second;
    words[2] = (uint)(first >> 32) ^ words[3] ^ ((uint)(key >> 32) + round * 0xBB67AE85u);
    words[3] = (uint)first;
  }
}

// In [0, 1). It has no more digits than the type that will hold it, so it cannot round up to 1.
FUNCTION float fraction(uint word, int digits) {
  return (float)(word >> (32 - digits)) / (float)(1 << digits);
}

// Normal ones come in pairs, by Box and Muller's method.
FUNCTION float draw(const uint words[4], int place) {
  if (!IS_NORMAL) return fraction(words[place], DIGITS);
  const int pair = place / 2 * 2;
  const float radius = sqrt(-2.0f * log(((float)~words[pair] + 1.0f) * 0x1p-32f));
  const float angle = 6.28318531f * fraction(words[pair + 1], 24);
  return radius * (place == pair ? cos(angle) : sin(angle));
}

KERNEL void draw_random(PARAMETERS) {
  DECLARE_ARGUMENTS;
  const int block = ITEM_INDEX;
  if (block >= args->items) return;
  uint words[4] = {(uint)block, 0, 0, 0};
  philox(words, (ulong)SEED + *(GLOBAL const ulong*)args->run_seed);
  UNROLL for (int place = 0; place < 4; ++place) {
    if (block * 4 + place >= args->count) break;
    const float value = OFFSET + SPREAD * draw(words, place);
    check_result_one(value);
    write_real(args->result, result_type, result_at(args, block * 4 + place), value);
  }
}
