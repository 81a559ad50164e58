// A convolution or a gemm, stated as batches of one matrix product:
//
//   result (rows x columns) = left (rows x depth) * right (depth x columns)
//
// The depth is a window's taps times the features; a gemm has one tap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/family.hpp"
#include "ops/window.hpp"

namespace clinfer::kernels {

// From so many on, the weights of a product come from memory and not from a cache.
inline constexpr std::int64_t many_weights = 1 << 22;

struct even_rows {
  std::int64_t pitch;
  std::vector<std::size_t> axes;  // Of the step's space, in the order in which the operand stores them.
};

// All that the cost of a tile depends on, in plain numbers.
struct product_sizes {
  std::int64_t batches;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  data_types product_type;
  std::int64_t left_run;  // As in `product_problem`.
  bool right_has_blocks;
  std::int64_t epilogue_bytes;
  std::int64_t epilogue_curves;
  bool has_window;  // Whether it has several taps.

  bool is_integer() const { return product_type == data_types::i8; }
};

// The elements of the depth that a core takes in the place of one float.
int density_of(matrix_core core, data_types product_type);

struct product_problem {
  extent batches = 1;
  extent rows = 1;
  extent columns = 1;
  std::int64_t taps = 1;
  extent features = 1;
  // Empty for a gemm, whose batches follow each other along the result's rows. A convolution's batches are
  // its groups, which follow each other along the result's columns and the input's features.
  std::vector<ops::window_axis> window;
  std::int64_t pad_value = 0;
  data_types product_type = data_types::f32;
  std::size_t column_axis = 0;  // In the step's space.

  operand left;
  std::vector<view_axis> left_rows;  // Of all batches.
  view_axis left_features;           // Of all batches.
  // The most elements of the depth, a power of two, that always are one aligned vector. 0 if they lie apart.
  std::int64_t left_run = 0;
  operand right;
  std::vector<view_axis> right_batches;
  std::vector<view_axis> right_depth;
  view_axis right_columns;  // Of all batches, for a convolution.

  // What the epilogue moves for each element of the result.
  std::int64_t epilogue_bytes = 0;
  // Its functions that take an exponential or the like.
  std::int64_t epilogue_curves = 0;
  // Whether any of its sizes does, or did before `nominal_problem_of` replaced it.
  bool varies = false;

  extent depth() const { return taps * features; }
  double operations() const {
    return 2 * static_cast<double>((batches * rows * columns).example()) *
           static_cast<double>(depth().example());
  }
  product_sizes sizes() const;
  // The same, but the four that may vary are 1.
  product_sizes sizes_apart() const;
  bool is_integer() const { return product_type == data_types::i8; }
  bool is_convolution() const { return !window.empty(); }
  bool is_grouped() const { return is_convolution() && batches > 1; }
  int density_on(matrix_core core) const { return density_of(core, product_type); }
  // Whether a row is a place in the left tensor, and the loader need not know of windows.
  bool is_dense() const;
  // If it is dense, and its rows are evenly spaced.
  std::optional<even_rows> left_matrix() const;
  // Whether each `width` elements of the depth are one aligned vector.
  bool left_lies_in_vectors(std::int64_t width) const { return left_run >= width; }
  bool right_lies_in_vectors(std::int64_t width) const;
};

// Whether it is a step of these families, and not attention or a depthwise convolution.
bool is_product(const step& work);
// Unlike that, this is true also of one with a producer or with twin weights.
bool is_gemm(const step& work);
product_problem problem_of(const step& work);
// Whether its rows vary, and its weights are so many that short, middling and long inputs are each worth a
// plan.
bool has_bands_of_rows(const step& work, const device_caps& device);
// The problem for which configs are ranked. It has typical sizes in place of those that vary.
product_problem nominal_problem_of(const step& work, const device_caps& device);

// Adds the configs that apply. A config has a `core`, `options()`, `why_not(problem, device)`,
// `cycles(problem, device)`, `sum_order(problem)` and `lower(step, problem, device)`.
template <class Config>
void offer_configs(offer& result, const std::vector<Config>& configs, const product_problem& nominal,
                   const device_caps& device) {
  for (const Config& config : configs) {
    if (std::optional<std::string> reason = config.why_not(nominal, device)) {
      result.refuse(config.core, std::move(*reason));
      continue;
    }
    const auto lower = [config](const step& work, const device_caps& caps) {
      const product_problem problem = problem_of(work);
      lowered_step lowered = config.lower(work, problem, caps);
      lowered.operations = problem.operations();
      return lowered;
    };
    result.candidates.push_back({config.options(), lower, config.cycles(nominal, device),
                                 // Sums of integers are exact.
                                 nominal.is_integer() ? "" : config.sum_order(nominal)});
  }
}

}  // namespace clinfer::kernels
