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

struct even_rows {
  std::int64_t pitch;
  std::vector<std::size_t> axes;  // Of the step's space, in the order in which the operand stores them.
};

struct product_problem {
  std::int64_t batches = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t taps = 1;
  std::int64_t features = 1;
  // Empty for a gemm, whose batches follow each other along the result's rows. A convolution's batches are
  // its groups, which follow each other along the result's columns and the input's features.
  std::vector<ops::window_axis> window;
  std::int64_t pad_value = 0;
  data_types product_type = data_types::f32;
  std::size_t column_axis = 0;  // In the step's space.

  operand left;
  std::vector<view_axis> left_rows;      // Of all batches.
  view_axis left_features;               // Of all batches.
  std::optional<even_rows> left_matrix;  // If it is dense, and its rows are evenly spaced.
  operand right;
  std::vector<view_axis> right_batches;
  std::vector<view_axis> right_depth;
  view_axis right_columns;  // Of all batches, for a convolution.

  // What the epilogue moves for each element of the result.
  std::int64_t epilogue_bytes = 0;

  std::int64_t depth() const { return taps * features; }
  double operations() const {
    return 2 * static_cast<double>(batches * rows * columns) * static_cast<double>(depth());
  }
  bool is_integer() const { return product_type == data_types::i8; }
  bool is_convolution() const { return !window.empty(); }
  bool is_grouped() const { return is_convolution() && batches > 1; }
  // The elements of the depth that a core takes in the place of one float.
  int density_on(matrix_core core) const;
  // Whether a row is a place in the left tensor, and the loader need not know of windows.
  bool is_dense() const;
  // Whether each `width` elements of the depth are one aligned vector.
  bool left_lies_in_vectors(std::int64_t width) const;
  bool right_lies_in_vectors(std::int64_t width) const;
};

// Whether it is a step of these families, and not attention or a depthwise convolution.
bool is_product(const step& work);
product_problem problem_of(const step& work);
// The problem for which configs are ranked.
product_problem nominal_problem_of(const step& work, const device_caps& device);

// Adds the configs that apply. A config has a `core`, `options()`, `why_not(problem, device)`,
// `cycles(problem, device)` and `lower(step, problem, device)`.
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
    result.candidates.push_back({config.options(), lower, config.cycles(nominal, device)});
  }
}

}  // namespace clinfer::kernels
