// What a quantised graph computes between its roundings, as one expression of integers and constants.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "ops/composer.hpp"

namespace clinfer::passes {

// The sum of its parts and its offset, clamped, and perhaps rounded. The constants are f32, and broadcast.
struct linear_form {
  // (source - zero) * factor
  struct part {
    node_id source;
    host_tensor zero = number(0);
    host_tensor factor = number(1);
  };

  static host_tensor number(double value) { return host_tensor::scalar(data_types::f32, value); }

  std::vector<part> parts;
  host_tensor offset = number(0);
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool is_rounded = false;
  std::vector<std::string> labels{};

  // Neither clamped nor rounded.
  bool is_linear() const;
  // Its one part, if that is all of it and its source is i8 or u8.
  const part* integers(const graph& network) const;
};

// Constants of a form: they broadcast, and stay in f32.
host_tensor operator+(const host_tensor& left, const host_tensor& right);
host_tensor operator-(const host_tensor& left, const host_tensor& right);
host_tensor operator*(const host_tensor& left, const host_tensor& right);
// The one value of all its elements, if they have one.
std::optional<double> uniform_value(const host_tensor& values);

// Each gives nothing if no form has that value.
std::optional<linear_form> combined(linear_form form, eltwise_mode mode, const host_tensor& constant);
std::optional<linear_form> activated(linear_form form, const activation& function);
std::optional<linear_form> sum_of(linear_form left, const linear_form& right);

// Adds the nodes that compute it, in `type`. To i8 or u8 it rounds and saturates.
node_id add_form(graph& network, linear_form form, data_types type);

// The least value of i8 or u8.
constexpr double lowest_integer(data_types type) {
  return type == data_types::i8 ? -128 : 0;
}

}  // namespace clinfer::passes
