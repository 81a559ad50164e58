// Which element-wise steps can run in the launch of a product of few rows; see `step::follower`.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/schedule.hpp"

namespace clinfer::kernels {

// Nothing unless the step reads the product's result by columns, or reads none of it and has no more points.
// Each tensor must still have a slot of its own.
std::optional<step::follower> as_follower(const step& product, const step& added);

// The distance between the two runs of eight columns that a team must take together, if one suits all the
// product's followers. It is 8 where neighbours will do.
std::optional<std::int64_t> run_distance_for_followers(const step& product);

}  // namespace clinfer::kernels
