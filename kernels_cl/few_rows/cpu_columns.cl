// One staged row by weights that lie depth by depth, in blocks of columns. Each lane sums a column.

// Packs past the end repeat the first one.
FUNCTION void multiply(const arguments* args, GLOBAL const uchar* weights, LOCAL const pack* staged,
                       int first_column, pack sums[1][OWN_PACKS]) {
  strip columns[OWN_PACKS];
  pack running[OWN_PACKS];
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
    const int column = first_column + (first_column + index * LANES < COLUMNS ? index * LANES : 0);
    columns[index] = right_strip(args, 0, column, LANES);
    running[index] = splat(0.0f);
  }
  NO_UNROLL for (int depth = 0; depth < DEPTH; ++depth) {
    GLOBAL const uchar* line = weights + (long)right_depth(args, depth) * bytes_of(RIGHT_TYPE);
    UNROLL for (int index = 0; index < OWN_PACKS; ++index) {
      if (index * LANES * bytes_of(RIGHT_TYPE) % CACHE_LINE_BYTES == 0)
        prefetch_line(line + (long)place_of(columns[index], 0) * bytes_of(RIGHT_TYPE) + AHEAD_BYTES);
      running[index] += ((LOCAL const float*)staged)[depth] * load(line, columns[index]);
    }
  }
  UNROLL for (int index = 0; index < OWN_PACKS; ++index) sums[0][index] = running[index];
}
