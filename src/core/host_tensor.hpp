#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "clinfer/data_types.hpp"
#include "clinfer/tensor.hpp"
#include "core/view.hpp"

namespace clinfer {

struct value_type {
  data_types type = data_types::f32;
  extents shape;
  // Of a small tensor that is computed from sizes that vary, its elements; a float as the bits of an f32, or
  // of an f64 if it is one.
  std::vector<extent> elements{};

  bool operator==(const value_type& other) const { return type == other.type && shape == other.shape; }
};

// A part of a tensor, of the same rank.
struct box {
  tensor start;
  tensor size;
};

class host_tensor;

// Makes any part of a tensor, on any thread. `shape` is the one that the recipe was made for, unless it suits
// all shapes of as many elements.
struct element_recipe {
  std::function<host_tensor(const tensor& shape, const box&)> make;
  bool suits_any_shape = false;
  int depth = 1;  // Of the recipes that it calls in turn, with itself.
};

// A dense row-major tensor on the host. Copies share the elements, so only its maker writes to one.
class host_tensor {
 public:
  // Filled with zeros.
  host_tensor(data_types type, const tensor& shape);
  // Shares `elements`, which must be aligned for the type.
  host_tensor(data_types type, const tensor& shape, std::shared_ptr<std::byte> elements);

  // Its elements take no memory until something other than `part` asks for them; see deferred.hpp.
  host_tensor(data_types type, const tensor& shape, element_recipe recipe);

  // Each value is converted as `set_real` or `set_integer` would.
  static host_tensor from_reals(data_types type, const tensor& shape, std::span<const double> values);
  static host_tensor from_integers(data_types type, const tensor& shape,
                                   std::span<const std::int64_t> values);
  static host_tensor scalar(data_types type, double value);

  data_types type() const { return type_; }
  const tensor& shape() const { return shape_; }
  value_type description() const { return {type_, shape_}; }
  std::int64_t count() const { return count_; }
  std::span<std::byte> bytes() const;
  // `T` must be the element type.
  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data()), static_cast<std::size_t>(count_)};
  }

  bool is_deferred() const { return recipe_depth() != 0; }
  int recipe_depth() const;
  // The same for tensors that share their elements.
  const void* identity() const;
  // A copy.
  host_tensor part(const box& wanted) const;

  // These work on any element type, converting as the `reorder` primitive does.
  double real(std::int64_t index) const;
  std::int64_t integer(std::int64_t index) const;
  void set_real(std::int64_t index, double value);
  void set_integer(std::int64_t index, std::int64_t value);
  std::vector<double> reals() const;
  std::vector<std::int64_t> integers() const;

  // With elements of its own.
  host_tensor clone() const;
  host_tensor with_shape(const tensor& shape) const;
  // Shares the elements if the type is the same.
  host_tensor converted(data_types type) const;

 private:
  class deferral;

  std::byte* data() const { return deferral_ ? made_elements() : elements_.get(); }
  std::byte* made_elements() const;

  data_types type_;
  tensor shape_;
  std::int64_t count_;
  std::shared_ptr<std::byte> elements_;  // Only one of these two is set.
  std::shared_ptr<deferral> deferral_;
};

// Copies elements between a buffer in any arrangement and a dense tensor of the same type.
host_tensor read_view(const std::byte* buffer, data_types type, const view& elements);
void write_view(std::byte* buffer, const view& elements, const host_tensor& values);

}  // namespace clinfer
