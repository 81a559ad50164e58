// How Hopper's copy engine sees a product's operands: as tensors from which it cuts boxes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/product_problem.hpp"

namespace clinfer::kernels {

std::optional<std::string> why_not_boxes(const product_problem& problem);

// A left operand whose rows are evenly spaced.
struct even_rows {
  std::int64_t pitch;
  std::vector<std::size_t> axes;  // Of the step's space, in the order in which the operand stores them.
};
// Any other that `why_not_boxes` lets pass is a batch of images.
std::optional<even_rows> even_rows_of(const product_problem& problem);

// The output positions that a tile takes from each of its images.
struct image_box {
  std::int64_t width;
  std::int64_t height;
  std::int64_t count;  // That cover all images.
};
image_box image_box_of(const product_problem& problem, int tile_rows);

}  // namespace clinfer::kernels
