// Telling a gain from noise.
#pragma once

#include <functional>
#include <vector>

#include "tune/lab.hpp"

namespace clinfer::tuner {

double median(std::vector<double> values);

// Each function runs once and gives its time. They take turns, so that a clock or a load that changes meets
// both alike. A challenger that is plainly slower is given up after a few runs, unless `is_thorough`.
comparison race(const std::function<double()>& incumbent, const std::function<double()>& challenger,
                bool is_thorough = false);

}  // namespace clinfer::tuner
