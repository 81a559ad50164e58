#include "kernels/families/product_boxes.hpp"

#include <algorithm>
#include <vector>

#include "core/utility.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

// The copy engine's limits.
constexpr std::int64_t longest_box = 256;
constexpr std::int64_t longest_step = 8;

std::optional<std::string> why_not_images(const product_problem& problem, std::int64_t chunk) {
  if (problem.window.empty()) return "its rows are not evenly spaced";
  if (problem.pad_value != 0) return "its padding is not zero";
  // An instruction's depth would reach into the next tap's weights, which may be infinite.
  if (!problem.is_integer() && problem.taps > 1 && problem.features % (2 * chunk) != 0)
    return "its features are no multiple of 16";
  const auto is_far = [](const ops::window_axis& axis) { return axis.stride > longest_step; };
  if (std::ranges::any_of(problem.window, is_far)) return "its stride is too long";
  const auto is_odd = [&](const view_axis& axis) {
    return axis.block != 0 || axis.stride < 0 || (axis.stride != 1 && axis.stride % chunk != 0);
  };
  const std::vector<view_axis>& axes = problem.left.elements.axes;
  if (std::ranges::any_of(axes, is_odd) || std::ranges::count(axes, extent(1), &view_axis::stride) != 1)
    return "its input's pitches are not whole chunks";
  return std::nullopt;
}

using volume = std::array<ops::window_axis, 3>;

volume volume_of(const product_problem& problem) {
  volume axes{};
  std::ranges::copy_backward(problem.window, axes.end());
  return axes;
}

double padding_share_of(const product_problem& problem) {
  double inside = 1;
  for (const ops::window_axis& axis : problem.window) {
    const std::int64_t outputs = axis.output;
    std::int64_t reads = 0;
    for (std::int64_t tap = 0; tap < axis.size; ++tap) {
      const std::int64_t start = tap * axis.dilation - axis.pad;
      const auto outputs_before = [&](std::int64_t input) {
        return std::min(divide_up(std::max<std::int64_t>(input - start, 0), axis.stride), outputs);
      };
      reads += outputs_before(axis.input) - outputs_before(0);
    }
    inside *= static_cast<double>(reads) / static_cast<double>(outputs * axis.size);
  }
  return 1 - inside;
}

// The fewest boxes, and of those the widest and then the highest, whose rows lie closest together. `sides`
// lists an axis's sizes in rising order. `completes` may enlarge a box, and says whether it will do.
template <class Sides, class Completes>
std::optional<image_box> fewest_boxes(const product_problem& problem, int tile_rows, Sides sides,
                                      Completes completes) {
  const auto [z, y, x] = volume_of(problem);
  const std::int64_t images = problem.rows / (z.output * y.output * x.output);
  const std::vector<std::int64_t> heights = sides(y);
  const std::vector<std::int64_t> depths = sides(z);
  std::optional<image_box> best;
  for (const std::int64_t width : sides(x)) {
    for (const std::int64_t height : heights) {
      for (const std::int64_t depth : depths) {
        const std::int64_t room = tile_rows / (depth * height * width);
        if (room == 0) break;
        const std::int64_t count = divide_up(images, room) * divide_up(z.output, depth) *
                                   divide_up(y.output, height) * divide_up(x.output, width);
        image_box box{std::min(room, images), {depth, height, width}, {depth, height, width}, count};
        if (completes(box) && (!best || count <= best->count)) best = box;
      }
    }
  }
  return best;
}

}  // namespace

std::optional<std::string> why_not_boxes(const product_problem& problem) {
  const std::int64_t chunk = problem.is_integer() ? 16 : 8;
  if (!problem.is_integer() &&
      (problem.left.type != problem.product_type || problem.right.type != problem.product_type))
    return fmt::format("its operands are not stored in {}", problem.product_type);
  if (problem.batches != 1) return "it is a batch of products";
  if (!problem.left_lies_in_vectors(chunk) || problem.left_features.block != 0 ||
      !problem.right_lies_in_vectors(chunk) || join_axes(problem.right_depth).size() != 1)
    return "its depth does not lie in aligned lines";
  if (problem.right_columns.block != 0 || problem.right_columns.stride < problem.depth())
    return "its columns are not evenly spaced";
  if (problem.is_integer() && problem.columns % 32 != 0) return "its columns are not whole bands";
  return problem.left_matrix() ? std::nullopt : why_not_images(problem, chunk);
}

bool may_expect_boxes(const product_problem& problem, int tile_depth) {
  return is_surely_equal(problem.batches, 1) && problem.right.is_constant && !problem.right.encoding &&
         problem.left_lies_in_vectors(8) &&
         (problem.taps == 1 || (problem.pad_value == 0 && is_surely_multiple(problem.features, tile_depth)));
}

image_box image_box_of(const product_problem& problem, int tile_rows) {
  // Of the sides that cover an axis in as many steps, only the shortest is worth a look.
  const auto sides = [&](const ops::window_axis& axis) {
    const std::int64_t outputs = axis.output;
    const std::int64_t longest = std::min({outputs, std::int64_t{tile_rows}, longest_box / axis.stride});
    std::vector<std::int64_t> found{1};
    for (std::int64_t side = 2; side <= longest; ++side) {
      if (divide_up(outputs, side) < divide_up(outputs, side - 1)) found.push_back(side);
    }
    return found;
  };
  image_box box =
      fewest_boxes(problem, tile_rows, sides, [](const image_box& /*any*/) { return true; }).value();
  box.padding_share = padding_share_of(problem);
  return box;
}

// wgmma takes 64 rows in blocks of eight neighbours that are evenly spaced.
std::optional<image_box> patch_box_of(const product_problem& problem, int tile_rows) {
  const auto skips = [](const ops::window_axis& axis) { return axis.stride != 1; };
  if (problem.taps == 1 || std::ranges::any_of(problem.window, skips)) return std::nullopt;
  const volume axes = volume_of(problem);
  const auto sides = [&](const ops::window_axis& axis) {
    std::vector<std::int64_t> found{1};
    while (found.back() < tile_rows && axis.output > 1) found.push_back(2 * found.back());
    return found;
  };
  return fewest_boxes(problem, tile_rows, sides, [&](image_box& box) {
    const auto [depth, height, width] = box.outputs;
    box.images = tile_rows / (depth * height * width);
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      box.copied.at(axis) += (axes.at(axis).size - 1) * axes.at(axis).dilation;
    const bool is_even = axes[1].output == 1 ? width >= 64 : width == 8 && height >= 8;
    return is_even && std::ranges::max(box.copied) <= longest_box;
  });
}

}  // namespace clinfer::kernels
