// Takes from a mask of attention what the primitive's attributes can say.
#pragma once

#include <optional>

#include "passes/expander.hpp"

namespace clinfer::passes {

struct simplified_mask {
  attention band{};               // Only what it says of causality counts.
  std::optional<node_id> rest{};  // What is still added to the scores.
  bool may_hide_all = true;       // Whether it might add -infinity to all scores of a query.
};

// `mask` is added to scores of the shape `space`. Nothing unless it compares the places of queries and keys.
// With `finds_band` the result is causal where that can be proved.
std::optional<simplified_mask> simplify_mask(const graph& network, expander& builder, node_id mask,
                                             const extents& space, bool finds_band);

}  // namespace clinfer::passes
