// Loading and storing packs, of any element type and in any format. The callers' types and strides are mostly
// constants, so each call folds to one of these paths.

enum { TYPE_I8, TYPE_U8, TYPE_F16, TYPE_F32, TYPE_I32, TYPE_I64, TYPE_BOOLEAN };

enum {
  SCATTERED,
  CONTIGUOUS,  // A whole pack is one run of memory, aligned to its size or to 16 bytes on a GPU.
  REPEATED,    // All lanes are the same element.
};

// Where the lanes of one pack lie in a tensor. Distances count elements.
typedef struct {
  int type;
  int pattern;
  int base;    // The offset that the other axes give.
  int column;  // The first lane's coordinate on the lanes' axis.
  int count;   // The lanes that exist; the others load as zeros and are not stored.
  int stride;
  int block;  // 0 if the axis has no blocks.
  int block_stride;
} strip;

FUNCTION strip make_strip(int type, int pattern, int base, int column, int count, int stride, int block,
                          int block_stride) {
  const strip result = {type, pattern, base, column, count, stride, block, block_stride};
  return result;
}

FUNCTION int blocked_offset(uint coordinate, int stride, uint block, int block_stride) {
  return (int)(coordinate / block) * block_stride + (int)(coordinate % block) * stride;
}

FUNCTION int place_of(strip where, int lane) {
  const int column = where.column + lane;
  if (where.block == 0) return where.base + column * where.stride;
  return where.base + blocked_offset(column, where.stride, where.block, where.block_stride);
}

FUNCTION float read_real(GLOBAL const uchar* data, int type, int place) {
  if (type == TYPE_F32) return ((GLOBAL const float*)data)[place];
  if (type == TYPE_F16) return low_half(((GLOBAL const ushort*)data)[place]);
  return data[place] != 0 ? 1.0f : 0.0f;
}

FUNCTION void write_real(GLOBAL uchar* data, int type, int place, float value) {
  if (type == TYPE_F32) ((GLOBAL float*)data)[place] = value;
  if (type == TYPE_F16) ((GLOBAL ushort*)data)[place] = (ushort)pair_of_halves(value, 0.0f);
  if (type == TYPE_BOOLEAN) data[place] = value != 0.0f;
}

FUNCTION long read_integer(GLOBAL const uchar* data, int type, int place) {
  if (type == TYPE_I64) return ((GLOBAL const long*)data)[place];
  if (type == TYPE_I32) return ((GLOBAL const int*)data)[place];
  return type == TYPE_I8 ? (long)(signed char)data[place] : (long)data[place];
}

FUNCTION void write_integer(GLOBAL uchar* data, int type, int place, long value) {
  if (type == TYPE_I64) ((GLOBAL long*)data)[place] = value;
  if (type == TYPE_I32) ((GLOBAL int*)data)[place] = (int)value;
  if (type == TYPE_I8 || type == TYPE_U8) data[place] = (uchar)value;
}

// Four floats or halves, aligned to their size.
FUNCTION void read_quad(float values[4], GLOBAL const uchar* data, int type, int place) {
  float4 run;
  if (type == TYPE_F32) {
    run = *(GLOBAL const float4*)((GLOBAL const float*)data + place);
  } else {
    const uint2 pairs = *(GLOBAL const uint2*)((GLOBAL const ushort*)data + place);
    const float4 widened = {low_half(pairs.x), high_half(pairs.x), low_half(pairs.y), high_half(pairs.y)};
    run = widened;
  }
  values[0] = run.x;
  values[1] = run.y;
  values[2] = run.z;
  values[3] = run.w;
}

#if NATIVE_VECTORS

FUNCTION pack load_run(GLOBAL const uchar* data, int type, int place) {
  if (type == TYPE_F16) return VECTOR(vload_half)(0, (GLOBAL const half*)data + place);
  return VECTOR(vload)(0, (GLOBAL const float*)data + place);
}

FUNCTION void store_run(GLOBAL uchar* data, int type, int place, pack values) {
  if (type == TYPE_F16) VECTOR(vstore_half)(values, 0, (GLOBAL half*)data + place);
  if (type == TYPE_F32) VECTOR(vstore)(values, 0, (GLOBAL float*)data + place);
}

#elif LANES >= 4

#if LANES == 8
FUNCTION uint4 as_halves(pack values) {
  const float* from = values.lanes;
  const uint4 run = {pair_of_halves(from[0], from[1]), pair_of_halves(from[2], from[3]),
                     pair_of_halves(from[4], from[5]), pair_of_halves(from[6], from[7])};
  return run;
}

// Zeros, with nothing read, if they do not exist.
FUNCTION uint4 read_halves(GLOBAL const uchar* data, int place, bool exists) {
  uint4 run = {0, 0, 0, 0};
  if (exists) run = *(GLOBAL const uint4*)((GLOBAL const ushort*)data + place);
  return run;
}
#endif

FUNCTION pack load_run(GLOBAL const uchar* data, int type, int place) {
  pack values;
  if (type == TYPE_F16 && LANES == 8) {
    const uint4 run = *(GLOBAL const uint4*)((GLOBAL const ushort*)data + place);
    const uint pairs[] = {run.x, run.y, run.z, run.w};
    EACH_LANE LANE(values) = lane % 2 == 0 ? low_half(pairs[lane / 2]) : high_half(pairs[lane / 2]);
  } else {
    GLOBAL const uchar* start = data + (long)place * (type == TYPE_F32 ? 4 : 2);
    UNROLL for (int first = 0; first < LANES; first += 4) read_quad(&AT(values, first), start, type, first);
  }
  return values;
}

FUNCTION void store_run(GLOBAL uchar* data, int type, int place, pack values) {
  const float* from = values.lanes;
  if (type == TYPE_F32) {
    UNROLL for (int quad = 0; quad < LANES / 4; ++quad) {
      const float4 run = {from[quad * 4], from[quad * 4 + 1], from[quad * 4 + 2], from[quad * 4 + 3]};
      ((GLOBAL float4*)((GLOBAL float*)data + place))[quad] = run;
    }
    return;
  }
#if LANES == 8
  *(GLOBAL uint4*)((GLOBAL ushort*)data + place) = as_halves(values);
#else
  const uint2 run = {pair_of_halves(from[0], from[1]), pair_of_halves(from[2], from[3])};
  *(GLOBAL uint2*)((GLOBAL ushort*)data + place) = run;
#endif
}

#else

FUNCTION pack load_run(GLOBAL const uchar* data, int type, int place) {
  return splat(read_real(data, type, place));
}

FUNCTION void store_run(GLOBAL uchar* data, int type, int place, pack values) {
  write_real(data, type, place, AT(values, 0));
}

#endif

FUNCTION bool is_run(strip where) {
  return where.pattern == CONTIGUOUS && where.count == LANES && where.type != TYPE_BOOLEAN;
}

FUNCTION pack load(GLOBAL const uchar* data, strip where) {
  if (where.pattern == REPEATED) return splat(read_real(data, where.type, where.base));
  if (is_run(where)) return load_run(data, where.type, place_of(where, 0));
  pack values = splat(0.0f);
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) AT(values, lane) = read_real(data, where.type, place_of(where, lane));
  }
  return values;
}

FUNCTION void store(GLOBAL uchar* data, strip where, pack values) {
  if (is_run(where)) {
    store_run(data, where.type, place_of(where, 0), values);
    return;
  }
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) write_real(data, where.type, place_of(where, lane), AT(values, lane));
  }
}

FUNCTION integer_pack load_integer(GLOBAL const uchar* data, strip where) {
  if (where.pattern == REPEATED) return splat_integer(read_integer(data, where.type, where.base));
  integer_pack values = splat_integer(0);
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) AT(values, lane) = read_integer(data, where.type, place_of(where, lane));
  }
  return values;
}

FUNCTION void store_integer(GLOBAL uchar* data, strip where, integer_pack values) {
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) write_integer(data, where.type, place_of(where, lane), AT(values, lane));
  }
}
