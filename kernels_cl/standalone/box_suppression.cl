// Greedy suppression. A work-group takes one list, CHUNK boxes at a time: it settles which of them stay, and
// then strikes out the later boxes that those overlap. The result marks the boxes still standing. Each mark
// belongs to one work-item throughout, so only local memory is shared.

#define CHUNK (GROUP_SIZE < 32 ? GROUP_SIZE : 32)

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

// Of the boxes from `first` on that have a bit in `among`, those that overlap the box `own`.
FUNCTION uint rivals_of(const arguments* args, int own, int first, uint among) {
  const box subject = box_at(args, own);
  uint rivals = 0;
  for (int place = 0; place < CHUNK; ++place) {
    if ((among >> place & 1) != 0 && overlaps(args, box_at(args, first + place), subject))
      rivals |= 1u << place;
  }
  return rivals;
}

KERNEL void box_suppression(PARAMETERS) {
  DECLARE_ARGUMENTS;
  LOCAL_STORAGE(scratch, 32 * 4);
  // For each box of the chunk, the earlier ones that would suppress it; or itself, if it is out already.
  LOCAL uint* rivals = (LOCAL uint*)scratch;
  GLOBAL const uchar* candidates = args->candidates + candidates_at(args, GROUP_INDEX);
  GLOBAL uchar* marks = args->result + result_at(args, GROUP_INDEX);
  for (int index = LOCAL_INDEX; index < args->count; index += GROUP_SIZE) {
    marks[index * args->result_stride] = candidates[index * args->candidates_stride] != 0;
  }

  int kept = 0;
  for (int first = 0; first < args->count; first += CHUNK) {
    const int place = (uint)(LOCAL_INDEX - first) % GROUP_SIZE;
    const int own = first + place;
    const bool is_in_chunk = place < CHUNK;
    if (is_in_chunk) {
      const bool stands = own < args->count && kept < args->limit && marks[own * args->result_stride] != 0;
      rivals[place] = stands ? rivals_of(args, own, first, (1u << place) - 1) : 1u << place;
    }
    BARRIER();
    uint winners = 0;
    for (int next = 0; next < CHUNK; ++next) {
      if (kept >= args->limit || (rivals[next] & (winners | 1u << next)) != 0) continue;
      winners |= 1u << next;
      ++kept;
    }
    if (is_in_chunk && own < args->count) marks[own * args->result_stride] = winners >> place & 1;

    const int end = winners != 0 && kept < args->limit ? args->count : 0;
    for (int later = is_in_chunk ? own + GROUP_SIZE : own; later < end; later += GROUP_SIZE) {
      GLOBAL uchar* mark = marks + later * args->result_stride;
      if (*mark != 0 && rivals_of(args, later, first, winners) != 0) *mark = 0;
    }
    BARRIER();
  }
}
