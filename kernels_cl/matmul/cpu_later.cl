// Weights that a CPU's work-item needs later, or the next one does. Each step of a product asks the cache for
// `pace` more bytes of them.

typedef struct {
  GLOBAL const uchar* place;
  int pace;
} later_weights;

FUNCTION void request_more(later_weights* later) {
  if (!READS_AHEAD) return;
  prefetch_for_later(later->place);
  later->place += later->pace;
}
