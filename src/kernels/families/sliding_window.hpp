// Pooling and depthwise convolution: what their kernels share, whether the input is stored or made on the
// way.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/source_builder.hpp"
#include "ops/window.hpp"

namespace clinfer::kernels {

bool is_sliding_window(const step& work);
bool is_chained_window(const step& work);
std::vector<ops::window_axis> window_of(const step& work);
// How many neighbouring positions a work-item may compute together, with the default first.
std::vector<std::int64_t> pixel_counts(const step& work, const device_caps& device);
// As in "depthwise x4".
std::string window_name(const step& work, std::int64_t pixels);
double window_operations(const step& work);

// Defines `slide`, which takes its input through the file `reader`.
void add_slide(source_builder& source, const step& work, std::int64_t pixels, std::string_view reader);

}  // namespace clinfer::kernels
