// A 3x3 convolution on a CPU device by Winograd's F(2x2, 3x3), which takes 16 products for a square of four
// outputs in place of 36. A work-item takes up to TILE_ROWS squares and TILE_COLUMNS outputs. For each
// TILE_DEPTH features it transforms the squares' inputs. Then it transforms the weights of PART_COLUMNS
// outputs at a time, and multiplies 16 pairs of matrices that stay in its core's cache.
//
// The transforms mix each input with weights that it never meets in the plain sum, and the rounding errors of
// those terms stay when they cancel. So two more products give, for each square, an upper bound on all that
// is mixed, and a lower bound on each output's sum of |weight * input|. Where the two lie far apart, the
// square is summed again plainly.

#define SQUARES_X ((OUTPUT_X + 1) / 2)
#define SQUARES_Y ((OUTPUT_Y + 1) / 2)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define TILE_PACKS (TILE_COLUMNS / LANES)
#define PART_PACKS (PART_COLUMNS / LANES)

// The bounds are loose: in trained networks their ratio is about 200.
#define WIDEST_RATIO 1024.0f

typedef struct {
  pack inputs[TILE_ROWS][TILE_DEPTH / LANES];
  pack weights[TILE_DEPTH][PART_PACKS];
  pack sums[TILE_ROWS][TILE_PACKS];
  float16 gap;  // Keeps the 16 of them out of each other's sets in the cache.
} matrices;

// They are private, since the largest tiles leave no room in local memory.
enum { UPPER, LOWER };
typedef struct {
  pack inputs[2][TILE_ROWS][TILE_DEPTH / LANES];
  pack weights[2][TILE_DEPTH][PART_PACKS];
  pack margins[TILE_ROWS][TILE_PACKS];  // WIDEST_RATIO times the lower bound, less the upper.
} error_bounds;

typedef struct {
  int image, y, x;  // Of its first output.
} square;

FUNCTION square find_square(const arguments* args, uint index) {
  const square found = {index / (SQUARES_X * SQUARES_Y), index / SQUARES_X % SQUARES_Y * 2,
                        index % SQUARES_X * 2};
  return found;
}

// Each transform is one of these along x, and then along y.
FUNCTION pack of_inputs(int point, pack first, pack second, pack third, pack fourth) {
  return point == 0   ? first - third
         : point == 1 ? second + third
         : point == 2 ? third - second
                      : second - fourth;
}
FUNCTION pack of_weights(int point, pack first, pack second, pack third) {
  return point == 0   ? first
         : point == 3 ? third
                      : 0.5f * (first + third) + (point == 1 ? 0.5f : -0.5f) * second;
}
FUNCTION pack of_sums(int output, pack first, pack second, pack third, pack fourth) {
  return output == 0 ? first + second + third : second - third - fourth;
}

FUNCTION pack lesser(pack left, pack right) {
  return left < right ? left : right;
}

FUNCTION bool is_in_image(const arguments* args, position place) {
  return (uint)place.y < INPUT_Y && (uint)place.x < INPUT_X;
}

FUNCTION pack input_at(const arguments* args, position place, int feature) {
  if (!is_in_image(args, place)) return splat(0.0f);
  return load(args->left, left_strip(args, place.offset, feature,
                                     FEATURES % LANES == 0 ? LANES : min(FEATURES - feature, LANES)));
}

FUNCTION pack weights_at(const arguments* args, int tap, int feature, int column) {
  return load(args->right, right_strip(args, right_depth(args, tap * FEATURES + feature), column,
                                       RIGHT_HAS_TAIL ? LANES : lanes_left(COLUMNS - column)));
}

FUNCTION void transform_inputs(const arguments* args, square own, int feature, LOCAL matrices* points,
                               error_bounds* bounds, int row, int index) {
  pack lines[4][4];
  pack middles[4];
  pack ends[4];
  UNROLL for (int y = 0; y < 4; ++y) {
    pack line[4];
    UNROLL for (int x = 0; x < 4; ++x) line[x] =
        input_at(args, locate_output(args, own.image, 0, own.y + y, own.x + x), feature);
    UNROLL for (int x = 0; x < 4; ++x) lines[y][x] = of_inputs(x, line[0], line[1], line[2], line[3]);
    middles[y] = fabs(line[1]) + fabs(line[2]);
    ends[y] = fabs(line[0]) + fabs(line[3]);
  }
  // The four inputs in the centre lie in the window of every output.
  const pack centre = middles[1] + middles[2];
  bounds->inputs[LOWER][row][index] = centre;
  bounds->inputs[UPPER][row][index] =
      centre + (middles[0] + middles[3]) + ((ends[0] + ends[1]) + (ends[2] + ends[3]));
  UNROLL for (int point = 0; point < 16; ++point) {
    const int x = point % 4;
    points[point].inputs[row][index] =
        of_inputs(point / 4, lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
  }
}

FUNCTION void transform_weights(const arguments* args, int feature, int column, LOCAL matrices* points,
                                error_bounds* bounds, int step, int index) {
  pack lines[3][4];
  pack totals[3];
  pack least[3];
  UNROLL for (int y = 0; y < 3; ++y) {
    pack line[3];
    UNROLL for (int x = 0; x < 3; ++x) line[x] = weights_at(args, y * 3 + x, feature, column);
    UNROLL for (int x = 0; x < 4; ++x) lines[y][x] = of_weights(x, line[0], line[1], line[2]);
    totals[y] = fabs(line[0]) + fabs(line[1]) + fabs(line[2]);
    least[y] = lesser(lesser(fabs(line[0]), fabs(line[1])), fabs(line[2]));
  }
  const pack total = totals[0] + totals[1] + totals[2];
  bounds->weights[UPPER][step][index] = -total;
  // Even weights would make the bound tighter than WIDEST_RATIO assumes, and so let larger errors pass.
  bounds->weights[LOWER][step][index] =
      WIDEST_RATIO * lesser(lesser(least[0], least[1]), lesser(least[2], total * (1.0f / 32)));
  UNROLL for (int point = 0; point < 16; ++point) {
    const int x = point % 4;
    points[point].weights[step][index] = of_weights(point / 4, lines[0][x], lines[1][x], lines[2][x]);
  }
}

// The products leave the memory idle, so each of `parts` asks for some of the weights that are transformed
// next.
FUNCTION later_weights part_of_next_weights(const arguments* args, int feature, int column, uint part,
                                            uint parts) {
  if (feature >= FEATURES) {
    feature = 0;
    column += TILE_COLUMNS;
  }
  const uint parts_of_tap = parts / TAPS;
  const uint feature_bytes = (right_depth(args, 1) - right_depth(args, 0)) * bytes_of(RIGHT_TYPE);
  const int pace = min((feature_bytes + parts_of_tap - 1) / parts_of_tap, (uint)CACHE_LINE_BYTES);
  const int tap = min(part / parts_of_tap, TAPS - 1u);
  const long first = (long)right_depth(args, tap * FEATURES + feature) + right_column(args, column);
  return (later_weights){
      args->right + (first * bytes_of(RIGHT_TYPE) + part % parts_of_tap * pace * TILE_DEPTH), pace};
}

FUNCTION void multiply_part(LOCAL matrices* point, int first_row, int first_pack, int depth, bool starts,
                            later_weights later) {
  pack sums[PART_ROWS][PART_PACKS];
  UNROLL for (int row = 0; row < PART_ROWS; ++row) {
    UNROLL for (int index = 0; index < PART_PACKS; ++index) sums[row][index] =
        starts ? splat(0.0f) : point->sums[first_row + row][first_pack + index];
  }
  _Pragma("unroll 4") for (int step = 0; step < depth; ++step) {
    request_more(&later);
    UNROLL for (int row = 0; row < PART_ROWS; ++row) {
      const float value = ((LOCAL const float*)point->inputs[first_row])[row * TILE_DEPTH + step];
      UNROLL for (int index = 0; index < PART_PACKS; ++index) sums[row][index] +=
          value * point->weights[step][index];
    }
  }
  UNROLL for (int row = 0; row < PART_ROWS; ++row) {
    UNROLL for (int index = 0; index < PART_PACKS; ++index) point->sums[first_row + row][first_pack + index] =
        sums[row][index];
  }
}

FUNCTION void multiply_bounds(error_bounds* bounds, int first_row, int first_pack, int depth, bool starts) {
  pack sums[PART_ROWS][PART_PACKS];
  UNROLL for (int row = 0; row < PART_ROWS; ++row) {
    UNROLL for (int index = 0; index < PART_PACKS; ++index) sums[row][index] =
        starts ? splat(0.0f) : bounds->margins[first_row + row][first_pack + index];
  }
  NO_UNROLL for (int bound = UPPER; bound <= LOWER; ++bound) {
    _Pragma("unroll 4") for (int step = 0; step < depth; ++step) {
      UNROLL for (int row = 0; row < PART_ROWS; ++row) {
        const float value = ((const float*)bounds->inputs[bound][first_row])[row * TILE_DEPTH + step];
        UNROLL for (int index = 0; index < PART_PACKS; ++index) sums[row][index] +=
            value * bounds->weights[bound][step][index];
      }
    }
  }
  UNROLL for (int row = 0; row < PART_ROWS; ++row) {
    UNROLL for (int index = 0; index < PART_PACKS; ++index)
        bounds->margins[first_row + row][first_pack + index] = sums[row][index];
  }
}

FUNCTION bool is_accurate(LOCAL const matrices* points, const error_bounds* bounds, int row, int first_pack) {
  bool holds = true;
  UNROLL for (int index = 0; index < PART_PACKS; ++index) {
    const pack margin = bounds->margins[row][first_pack + index];
    // The transforms subtract, and so would turn an infinity into NaN.
    pack size = margin;
    UNROLL for (int point = 0; point < 16; ++point) size += fabs(points[point].sums[row][first_pack + index]);
    holds &= all(margin >= 0.0f && size < INFINITY);
  }
  return holds;
}

// It reads RUN features that lie together at a time.
FUNCTION void sum_plainly(const arguments* args, square own, const int columns[PART_PACKS],
                          pack sums[4][PART_PACKS]) {
  UNROLL for (int output = 0; output < 4; ++output) {
    UNROLL for (int index = 0; index < PART_PACKS; ++index) sums[output][index] = splat(0.0f);
  }
  NO_UNROLL for (int tap = 0; tap < TAPS; ++tap) {
    position places[4];
    UNROLL for (int output = 0; output < 4; ++output) places[output] =
        locate_output(args, own.image, 0, own.y + output / 2 + tap / 3, own.x + output % 2 + tap % 3);
    NO_UNROLL for (int feature = 0; feature < FEATURES; feature += RUN) {
      GLOBAL const uchar* inputs[4];
      UNROLL for (int output = 0; output < 4; ++output) {
        const long place = places[output].offset + left_feature(args, feature);
        inputs[output] =
            is_in_image(args, places[output]) ? args->left + place * bytes_of(LEFT_TYPE) : args->zeros;
      }
      UNROLL for (int step = 0; step < RUN; ++step) {
        UNROLL for (int index = 0; index < PART_PACKS; ++index) {
          const pack weights = weights_at(args, tap, feature + step, columns[index]);
          UNROLL for (int output = 0; output < 4; ++output) sums[output][index] +=
              read_real(inputs[output], LEFT_TYPE, step) * weights;
        }
      }
    }
  }
}

// Each corner among the points goes to one output alone, so the last transform hands these sums on unchanged.
FUNCTION void replace_sums(const pack sums[4][PART_PACKS], LOCAL matrices* points, int row, int first_pack) {
  UNROLL for (int index = 0; index < PART_PACKS; ++index) {
    NO_UNROLL for (int point = 0; point < 16; ++point) points[point].sums[row][first_pack + index] =
        splat(0.0f);
    points[0].sums[row][first_pack + index] = sums[0][index];
    points[3].sums[row][first_pack + index] = -sums[1][index];
    points[12].sums[row][first_pack + index] = -sums[2][index];
    points[15].sums[row][first_pack + index] = sums[3][index];
  }
}

FUNCTION void finish_square(const arguments* args, square own, int column, LOCAL const matrices* points,
                            int row, int index) {
  pack lines[4][2];
  UNROLL for (int y = 0; y < 4; ++y) {
    pack line[4];
    UNROLL for (int x = 0; x < 4; ++x) line[x] = points[y * 4 + x].sums[row][index];
    UNROLL for (int x = 0; x < 2; ++x) lines[y][x] = of_sums(x, line[0], line[1], line[2], line[3]);
  }
  UNROLL for (int output = 0; output < 4; ++output) {
    const int y = output / 2;
    const int x = output % 2;
    if (own.y + y >= OUTPUT_Y || own.x + x >= OUTPUT_X) continue;
    const pack sum = of_sums(y, lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
    const int result_row = (own.image * OUTPUT_Y + own.y + y) * OUTPUT_X + own.x + x;
    finish(args, fetch(args, result_row, 0, column, lanes_left(COLUMNS - column)), sum);
  }
}

WORK_ITEM void compute_tile(const arguments* given, int tile, LOCAL matrices* RESTRICT points) {
  OWN_ARGUMENTS(given);
  error_bounds bounds;
  const int first_column = tile % COLUMN_TILES * TILE_COLUMNS;
  const int packs = COLUMNS % TILE_COLUMNS == 0
                        ? TILE_PACKS
                        : min((COLUMNS - first_column + LANES - 1) / LANES, TILE_PACKS);
  const int first_square = tile / COLUMN_TILES * args->share;
  const int squares = min(args->share, args->squares - first_square);
  const int parts = (squares + PART_ROWS - 1) / PART_ROWS;

  NO_UNROLL for (int first_feature = 0; first_feature < FEATURES; first_feature += TILE_DEPTH) {
    const int depth = FEATURES % TILE_DEPTH == 0 ? TILE_DEPTH : min(FEATURES - first_feature, TILE_DEPTH);
    // Rows and packs that only fill up a part repeat the last one.
    NO_UNROLL for (int index = 0; index * LANES < depth; ++index) {
      NO_UNROLL for (int row = 0; row < parts * PART_ROWS; ++row) {
        transform_inputs(args, find_square(args, first_square + min(row, squares - 1)),
                         first_feature + index * LANES, points, &bounds, row, index);
      }
    }
    NO_UNROLL for (int first_pack = 0; first_pack < packs; first_pack += PART_PACKS) {
      NO_UNROLL for (int step = 0; step < depth; ++step) {
        NO_UNROLL for (int index = 0; index < PART_PACKS; ++index) {
          transform_weights(args, first_feature + step,
                            first_column + min(first_pack + index, packs - 1) * LANES, points, &bounds, step,
                            index);
        }
      }
      NO_UNROLL for (int point = 0; point < 16; ++point) {
        NO_UNROLL for (int part = 0; part < parts; ++part) {
          multiply_part(
              points + point, part * PART_ROWS, first_pack, depth, first_feature == 0,
              part_of_next_weights(args, first_feature + TILE_DEPTH, first_column + first_pack * LANES,
                                   point * parts + part, 16 * parts));
        }
      }
      NO_UNROLL for (int row = 0; row < squares; row += PART_ROWS) {
        multiply_bounds(&bounds, row, first_pack, depth, first_feature == 0);
      }
    }
  }

  NO_UNROLL for (int first_pack = 0; first_pack < packs; first_pack += PART_PACKS) {
    int columns[PART_PACKS];
    UNROLL for (int index = 0; index < PART_PACKS; ++index) columns[index] =
        first_column + min(first_pack + index, packs - 1) * LANES;
    NO_UNROLL for (int row = 0; row < squares; ++row) {
      if (is_accurate(points, &bounds, row, first_pack)) continue;
      pack sums[4][PART_PACKS];
      sum_plainly(args, find_square(args, first_square + row), columns, sums);
      replace_sums(sums, points, row, first_pack);
    }
  }

  NO_UNROLL for (int index = 0; index < packs; ++index) {
    NO_UNROLL for (int row = 0; row < squares; ++row) {
      finish_square(args, find_square(args, first_square + row), first_column + index * LANES, points, row,
                    index);
    }
  }
}

KERNEL void winograd(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL matrices points[16];
  compute_tile(args, GROUP_INDEX, points);
}
