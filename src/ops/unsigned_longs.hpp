// The host and the kernels compute all integers as i64. Where u64 would give another result, it is defined by
// those.
#pragma once

#include "ops/composer.hpp"

namespace clinfer::ops {

// Empty unless the primitive needs one for these inputs. It refers to `operation`.
definition unsigned_definition(const primitive& operation, std::span<const value_type> inputs);

}  // namespace clinfer::ops
