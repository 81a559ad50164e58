// How Hopper's copy engine sees a product's operands: as tensors from which it cuts boxes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "kernels/families/product_problem.hpp"

namespace clinfer::kernels {

// A left operand that it lets pass is a matrix of even rows, or else a batch of images.
std::optional<std::string> why_not_boxes(const product_problem& problem);
// Whether that is likely to let all shapes of a varying problem pass, with a depth that can be split in
// tiles. Unlike that, it leaves no guard.
bool may_expect_boxes(const product_problem& problem, int tile_depth);

// The output positions that a tile takes. A signal is an image of one row, and an image a volume of one
// slice.
struct image_box {
  using sizes = std::array<std::int64_t, 3>;  // Along z, y and x.

  std::int64_t images;
  sizes outputs;
  sizes copied;        // The input positions that one copy takes from each image.
  std::int64_t count;  // That cover all images.
  // Of what is copied for each tap. A patch has little.
  double padding_share = 0;

  std::int64_t copied_lines() const { return images * copied[0] * copied[1] * copied[2]; }
};
// One that is copied for each tap. It may leave some of the tile's rows idle.
image_box image_box_of(const product_problem& problem, int tile_rows);
// One that is copied once, as a patch that holds all taps. Not every window allows that.
std::optional<image_box> patch_box_of(const product_problem& problem, int tile_rows);

}  // namespace clinfer::kernels
