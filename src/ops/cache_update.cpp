#include "ops/rules.hpp"

namespace clinfer::ops::rules {

void bind(cache_update& /*operation*/, tensors /*bound_inputs*/) {}

value expand(const cache_update& /*operation*/, composer& /*graph*/, values /*inputs*/) {
  fail<unsupported>("cache_update has no definition yet");
}

}  // namespace clinfer::ops::rules
