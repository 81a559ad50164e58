#include "ops/rules.hpp"

namespace clinfer::ops::rules {

value expand(const token_choice& /*operation*/, composer& /*graph*/, values /*inputs*/) {
  fail<unsupported>("token_choice has no definition yet");
}

}  // namespace clinfer::ops::rules
