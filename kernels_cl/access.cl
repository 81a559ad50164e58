// Loading and storing packs, of any element type and in any format. The callers' types and strides are mostly
// constants, so each call folds to one of these paths. i8 and u8 load and store as reals or as integers.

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

// The host numbers the types so.
FUNCTION int bytes_of(int type) {
  return type % 16;
}

// Both f16 and bf16 are *halves*, and a word holds a pair of them.
FUNCTION bool is_half(int type) {
  return type == TYPE_F16 || type == TYPE_BF16;
}

FUNCTION float half_in_pair(uint pair, int index, int type) {
  if (type == TYPE_BF16) return as_float(index == 0 ? pair << 16 : pair & 0xffff0000u);
  return index == 0 ? low_half(pair) : high_half(pair);
}

#if PTX_ARCHITECTURE < 80
FUNCTION uint bfloat_bits(float value) {
  return value != value ? 0x7fc0u : NEAREST_BFLOAT(as_uint(value)) >> 16;
}

FUNCTION uint pair_of_bfloats(float low, float high) {
  return bfloat_bits(low) | bfloat_bits(high) << 16;
}
#endif

FUNCTION uint pair_of(float low, float high, int type) {
  return type == TYPE_BF16 ? pair_of_bfloats(low, high) : pair_of_halves(low, high);
}

// The halves that matrix units multiply.
#ifndef OPERAND_TYPE
#define OPERAND_TYPE TYPE_F16
#endif

FUNCTION number read_real(GLOBAL const uchar* data, int type, int place) {
  if (DOUBLES && type == TYPE_F64) return ((GLOBAL const number*)data)[place];
  if (type == TYPE_F32) return ((GLOBAL const float*)data)[place];
  if (is_half(type)) return half_in_pair(((GLOBAL const ushort*)data)[place], 0, type);
  if (is_byte(type)) return level_in_word(data[place], 0, type);
  return data[place] != 0 ? 1.0f : 0.0f;
}

FUNCTION void write_real(GLOBAL uchar* data, int type, int place, number value) {
  if (DOUBLES && type == TYPE_F64) ((GLOBAL number*)data)[place] = value;
  if (type == TYPE_F32) ((GLOBAL float*)data)[place] = value;
  if (is_half(type)) ((GLOBAL ushort*)data)[place] = (ushort)pair_of(value, 0.0f, type);
  if (is_byte(type)) data[place] = (uchar)byte_of_level(value, type);
  if (type == TYPE_BOOLEAN) data[place] = value != 0.0f;
}

FUNCTION long read_integer(GLOBAL const uchar* data, int type, int place) {
  if (bytes_of(type) == 8) return ((GLOBAL const long*)data)[place];
  if (type == TYPE_I32) return ((GLOBAL const int*)data)[place];
  if (type == TYPE_U32) return ((GLOBAL const uint*)data)[place];
  if (type == TYPE_I16) return ((GLOBAL const short*)data)[place];
  if (type == TYPE_U16) return ((GLOBAL const ushort*)data)[place];
  return type == TYPE_I8 ? (long)(signed char)data[place] : (long)data[place];
}

FUNCTION void write_integer(GLOBAL uchar* data, int type, int place, long value) {
  if (bytes_of(type) == 8) ((GLOBAL long*)data)[place] = value;
  if (bytes_of(type) == 4) ((GLOBAL int*)data)[place] = (int)value;
  if (bytes_of(type) == 2) ((GLOBAL short*)data)[place] = (short)value;
  if (bytes_of(type) == 1) data[place] = (uchar)value;
}

// Four floats or halves, aligned to their size.
FUNCTION void read_quad(float values[4], GLOBAL const uchar* data, int type, int place) {
  float4 run;
  if (type == TYPE_F32) {
    run = *(GLOBAL const float4*)((GLOBAL const float*)data + place);
  } else {
    const uint2 pairs = *(GLOBAL const uint2*)((GLOBAL const ushort*)data + place);
    const float4 widened = {half_in_pair(pairs.x, 0, type), half_in_pair(pairs.x, 1, type),
                            half_in_pair(pairs.y, 0, type), half_in_pair(pairs.y, 1, type)};
    run = widened;
  }
  values[0] = run.x;
  values[1] = run.y;
  values[2] = run.z;
  values[3] = run.w;
}

#if NATIVE_VECTORS

// PoCL's vload and vstore move pairs of lanes, which LLVM is slow to join again and sometimes leaves apart.
typedef pack unaligned_pack __attribute__((aligned(4)));
typedef VECTOR(uchar) unaligned_bytes __attribute__((aligned(1)));
typedef VECTOR(int) unaligned_ints __attribute__((aligned(4)));
typedef VECTOR(long) unaligned_longs __attribute__((aligned(8)));

FUNCTION pack load_run(GLOBAL const uchar* data, int type, int place) {
  if (is_byte(type)) {
    const VECTOR(int) bytes = CONVERT(*(GLOBAL const unaligned_bytes*)(data + place), int);
    return CONVERT(type == TYPE_I8 ? bytes << 24 >> 24 : bytes, float);
  }
  if (type == TYPE_F16) return VECTOR(vload_half)(0, (GLOBAL const half*)data + place);
  if (type == TYPE_BF16)
    return VECTOR(as_float)(VECTOR(convert_uint)(VECTOR(vload)(0, (GLOBAL const ushort*)data + place)) << 16);
  return *(GLOBAL const unaligned_pack*)((GLOBAL const float*)data + place);
}

FUNCTION void store_run(GLOBAL uchar* data, int type, int place, pack values) {
  if (is_byte(type)) {
    const pack shifted = within_levels(values, type) + LEVEL_ROUNDER;
    *(GLOBAL unaligned_bytes*)(data + place) = CONVERT(VECTOR(as_int)(shifted), uchar);
  }
  if (type == TYPE_F16) VECTOR(vstore_half)(values, 0, (GLOBAL half*)data + place);
  if (type == TYPE_BF16) {
    // The digits of a NaN could all lie in the half that is dropped.
    const pack rounded = values != values ? (pack)NAN : round_to_bfloat(values);
    VECTOR(vstore)(VECTOR(convert_ushort)(VECTOR(as_uint)(rounded) >> 16), 0, (GLOBAL ushort*)data + place);
  }
  if (type == TYPE_F32) *(GLOBAL unaligned_pack*)((GLOBAL float*)data + place) = values;
}

#elif LANES >= 2

// One word, two, or a multiple of four, in accesses as wide as can be.
FUNCTION void read_words(uint words[LANES], int count, GLOBAL const uchar* start) {
  if (count == 1) words[0] = *(GLOBAL const uint*)start;
  if (count == 2) {
    const uint2 run = *(GLOBAL const uint2*)start;
    words[0] = run.x;
    words[1] = run.y;
  }
  UNROLL for (int quad = 0; quad < count / 4; ++quad) {
    const uint4 run = ((GLOBAL const uint4*)start)[quad];
    words[quad * 4] = run.x;
    words[quad * 4 + 1] = run.y;
    words[quad * 4 + 2] = run.z;
    words[quad * 4 + 3] = run.w;
  }
}

FUNCTION void write_words(const uint words[LANES], int count, GLOBAL uchar* start) {
  if (count == 1) *(GLOBAL uint*)start = words[0];
  if (count == 2) {
    const uint2 run = {words[0], words[1]};
    *(GLOBAL uint2*)start = run;
  }
  UNROLL for (int quad = 0; quad < count / 4; ++quad) {
    const uint4 run = {words[quad * 4], words[quad * 4 + 1], words[quad * 4 + 2], words[quad * 4 + 3]};
    ((GLOBAL uint4*)start)[quad] = run;
  }
}

FUNCTION pack load_run(GLOBAL const uchar* data, int type, int place) {
  uint words[LANES];
  read_words(words, LANES * bytes_of(type) / 4, data + (long)place * bytes_of(type));
  pack values;
  EACH_LANE {
    if (type == TYPE_F32) LANE(values) = as_float(words[lane]);
    if (is_half(type)) LANE(values) = half_in_pair(words[lane / 2], lane % 2, type);
    if (is_byte(type)) LANE(values) = level_in_word(words[lane / 4], lane % 4, type);
  }
  return values;
}

FUNCTION void store_run(GLOBAL uchar* data, int type, int place, pack values) {
  uint words[LANES];
  EACH_LANE {
    if (type == TYPE_F32) words[lane] = as_uint(LANE(values));
    if (is_half(type) && lane % 2 == 0) words[lane / 2] = pair_of(LANE(values), AT(values, lane + 1), type);
    if (is_byte(type) && lane % 4 == 0) words[lane / 4] = word_of_levels(&LANE(values), type);
  }
  write_words(words, LANES * bytes_of(type) / 4, data + (long)place * bytes_of(type));
}

#if LANES == 8
FUNCTION uint4 as_halves(pack values) {
  const float* from = values.lanes;
  const uint4 run = {pair_of(from[0], from[1], OPERAND_TYPE), pair_of(from[2], from[3], OPERAND_TYPE),
                     pair_of(from[4], from[5], OPERAND_TYPE), pair_of(from[6], from[7], OPERAND_TYPE)};
  return run;
}
#endif

// A chunk is 16 aligned bytes. Zeros, with nothing read, if it does not exist.
FUNCTION uint4 read_chunk(GLOBAL const uchar* start, bool exists) {
  uint4 chunk = {0, 0, 0, 0};
  if (exists) chunk = *(GLOBAL const uint4*)start;
  return chunk;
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

// Models count their features in eights, so a CPU's widest vectors often end in one of these.
FUNCTION bool is_half_run(strip where) {
  return where.pattern == CONTIGUOUS && where.count == LANES / 2 && where.type == TYPE_F32;
}

FUNCTION pack load(GLOBAL const uchar* data, strip where) {
  if (where.pattern == REPEATED) return splat(read_real(data, where.type, where.base));
  if (is_run(where)) return load_run(data, where.type, place_of(where, 0));
  pack values = splat(0.0f);
#if NATIVE_VECTORS && LANES == 16
  if (is_half_run(where)) return (pack)(vload8(0, (GLOBAL const float*)data + place_of(where, 0)), values.hi);
#endif
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) LANES_OF(values)[lane] = read_real(data, where.type, place_of(where, lane));
  }
  return values;
}

// Starts a pack on its way into the cache.
FUNCTION void request(GLOBAL const uchar* data, strip where) {
#if PTX_ARCHITECTURE
  if (is_run(where)) prefetch_line(data + (long)place_of(where, 0) * bytes_of(where.type));
#endif
}

FUNCTION void store(GLOBAL uchar* data, strip where, pack values) {
  if (is_run(where)) {
    store_run(data, where.type, place_of(where, 0), values);
    return;
  }
#if NATIVE_VECTORS && LANES == 16
  if (is_half_run(where)) {
    vstore8(values.lo, 0, (GLOBAL float*)data + place_of(where, 0));
    return;
  }
#endif
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) write_real(data, where.type, place_of(where, lane), AT(values, lane));
  }
}

FUNCTION integer_pack load_integer(GLOBAL const uchar* data, strip where) {
  if (where.pattern == REPEATED) return splat_integer(read_integer(data, where.type, where.base));
#if NATIVE_VECTORS
  if (is_run(where) && where.type == TYPE_I32)
    return CONVERT(*(GLOBAL const unaligned_ints*)((GLOBAL const int*)data + place_of(where, 0)), long);
  if (is_run(where) && bytes_of(where.type) == 8)
    return *(GLOBAL const unaligned_longs*)((GLOBAL const long*)data + place_of(where, 0));
#endif
  integer_pack values = splat_integer(0);
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) AT(values, lane) = read_integer(data, where.type, place_of(where, lane));
  }
  return values;
}

FUNCTION void store_integer(GLOBAL uchar* data, strip where, integer_pack values) {
#if NATIVE_VECTORS
  if (is_run(where) && bytes_of(where.type) == 4) {
    *(GLOBAL unaligned_ints*)((GLOBAL int*)data + place_of(where, 0)) = CONVERT(values, int);
    return;
  }
  if (is_run(where) && bytes_of(where.type) == 8) {
    *(GLOBAL unaligned_longs*)((GLOBAL long*)data + place_of(where, 0)) = values;
    return;
  }
#endif
  UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
    if (lane < where.count) write_integer(data, where.type, place_of(where, lane), AT(values, lane));
  }
}
