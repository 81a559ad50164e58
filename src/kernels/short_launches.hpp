// A desktop resets a GPU that spends two seconds on one launch. So a long launch is cut into several, each
// with a part of its grid. Every work-group does what it would have done, and no result changes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

struct heavy_grid {
  extent groups;
  int group_size;
  extent multiply_adds;  // Of all work-groups.
  matrix_core core;
};

// In place of `source_builder::finish`. The kernel may use `GROUP_INDEX` only where it has `args`. If the
// work varies, a plan guards the number of its launches, which is a power of two.
std::vector<named_launch> finish_in_launches(const source_builder& source, const std::string& name,
                                             std::string_view entry, const heavy_grid& grid,
                                             const device_caps& device);

}  // namespace clinfer::kernels
