// Greedy suppression. A work-group takes one list, CHUNK boxes at a time: it settles which of them stay, and
// then strikes out the later boxes that those overlap. The result marks the boxes still standing.

#define CHUNK 32

typedef struct {
  float corners[4];
} box;

FUNCTION box box_at(const arguments* args, int index) {
  const int start = boxes_at(args, GROUP_INDEX * args->count + index);
  box found;
  UNROLL for (int corner = 0; corner < 4; ++corner) {
    found.corners[corner] = read_real(args->boxes, boxes_type, start + corner * args->boxes_stride);
  }
  return found;
}

// Rounded here, as on the host: a plain product could be fused into the sum that follows.
FUNCTION float area_of(const arguments* args, box which) {
  const float width = which.corners[2] - which.corners[0] + PIXEL_OFFSET;
  const float height = which.corners[3] - which.corners[1] + PIXEL_OFFSET;
  return fma(width < 0.0f ? 0.0f : width, height < 0.0f ? 0.0f : height, 0.0f);
}

FUNCTION bool overlaps(const arguments* args, box left, box right) {
  box common;
  UNROLL for (int axis = 0; axis < 2; ++axis) {
    common.corners[axis] = fmax(left.corners[axis], right.corners[axis]);
    common.corners[axis + 2] = fmin(left.corners[axis + 2], right.corners[axis + 2]);
  }
  const float shared = area_of(args, common);
  if (!(shared > 0.0f)) return false;
  const float covered = area_of(args, left) + area_of(args, right) - shared;
  // A GPU's division can be off in the last bits, which matters where the ratio is the threshold.
  const float ratio = shared / covered;
  return ratio + fma(-ratio, covered, shared) / covered > THRESHOLD;
}

// A bit for each of the chunk's boxes that `subject` may overlap. Most pairs get no further than this.
FUNCTION uint neighbours_of(const arguments* args, box subject, LOCAL const float* chunk) {
  const float left = subject.corners[0] - PIXEL_OFFSET;
  const float top = subject.corners[1] - PIXEL_OFFSET;
  const float right = subject.corners[2] + PIXEL_OFFSET;
  const float bottom = subject.corners[3] + PIXEL_OFFSET;
#if NATIVE_VECTORS
  const uint16 bits = (uint16)(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768);
  uint16 found = 0;
  UNROLL for (int part = 0; part < 2; ++part) {
    const int16 touch = (vload16(part, chunk) <= right) & (vload16(part, chunk + CHUNK) <= bottom) &
                        (vload16(part, chunk + 2 * CHUNK) >= left) &
                        (vload16(part, chunk + 3 * CHUNK) >= top);
    found |= as_uint16(touch) & (bits << (16 * part));
  }
  const uint8 eight = found.lo | found.hi;
  const uint4 four = eight.lo | eight.hi;
  return four.x | four.y | four.z | four.w;
#else
  uint found = 0;
  UNROLL for (int place = 0; place < CHUNK; ++place) {
    const bool touch = (chunk[place] <= right) & (chunk[CHUNK + place] <= bottom) &
                       (chunk[2 * CHUNK + place] >= left) & (chunk[3 * CHUNK + place] >= top);
    if (touch) found |= 1u << place;
  }
  return found;
#endif
}

// Of the chunk's boxes that have a bit in `among`, those that overlap the box `own`; or only the first.
FUNCTION uint rivals_of(const arguments* args, int own, LOCAL const float* chunk, uint among,
                        bool finds_all) {
  const box subject = box_at(args, own);
  uint rivals = 0;
  for (uint rest = among & neighbours_of(args, subject, chunk); rest != 0 && (finds_all || rivals == 0);) {
    const uint bit = rest & (0u - rest);
    const int place = 31 - clz(bit);
    const box other = {
        {chunk[place], chunk[CHUNK + place], chunk[2 * CHUNK + place], chunk[3 * CHUNK + place]}};
    if (overlaps(args, other, subject)) rivals |= bit;
    rest ^= bit;
  }
  return rivals;
}

KERNEL void box_suppression(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL_STORAGE(storage, 5 * CHUNK * 4);
  LOCAL float* chunk = (LOCAL float*)storage;  // Corner by corner.
  // For each box of the chunk, the earlier ones that would suppress it; or itself, if it is out already.
  LOCAL uint* rivals = (LOCAL uint*)storage + 4 * CHUNK;
  GLOBAL const uchar* candidates = args->candidates + candidates_at(args, GROUP_INDEX);
  GLOBAL uchar* marks = args->result + result_at(args, GROUP_INDEX);
#define MARK(index) marks[(index) * args->result_stride]
#define EACH_IN_CHUNK for (int place = LOCAL_INDEX; place < CHUNK; place += GROUP_SIZE)
  for (int index = LOCAL_INDEX; index < args->count; index += GROUP_SIZE) {
    MARK(index) = candidates[index * args->candidates_stride] != 0;
  }

  int kept = 0;
  int first = 0;
  for (; first < args->count && kept < args->limit; first += CHUNK) {
    GLOBAL_BARRIER();
    EACH_IN_CHUNK {
      const box own = box_at(args, min(first + place, args->count - 1));
      UNROLL for (int corner = 0; corner < 4; ++corner) chunk[corner * CHUNK + place] = own.corners[corner];
    }
    BARRIER();
    EACH_IN_CHUNK {
      const bool stands = first + place < args->count && MARK(first + place) != 0;
      rivals[place] = stands ? rivals_of(args, first + place, chunk, (1u << place) - 1, true) : 1u << place;
    }
    BARRIER();
    uint winners = 0;
    UNROLL for (int next = 0; next < CHUNK; ++next) {
      const uint wins = kept < args->limit && (rivals[next] & (winners | 1u << next)) == 0;
      winners |= wins << next;
      kept += wins;
    }
    EACH_IN_CHUNK {
      if (first + place < args->count) MARK(first + place) = winners >> place & 1;
    }
    const int end = winners != 0 && kept < args->limit ? args->count : 0;
    for (int later = first + CHUNK + LOCAL_INDEX; later < end; later += GROUP_SIZE) {
      if (MARK(later) != 0 && rivals_of(args, later, chunk, winners, false) != 0) MARK(later) = 0;
    }
  }
  GLOBAL_BARRIER();
  for (int spare = first + LOCAL_INDEX; spare < args->count; spare += GROUP_SIZE) MARK(spare) = 0;
}
