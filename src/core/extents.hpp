// The compiler's shapes: as `tensor`, but of sizes that may vary.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "clinfer/tensor.hpp"
#include "core/extent.hpp"

namespace clinfer {

class extents {
 public:
  extents() = default;
  extents(std::initializer_list<extent> sizes) : extents(std::span(sizes.begin(), sizes.size())) {}
  explicit extents(std::span<const extent> sizes);
  extents(const tensor& sizes);
  static extents filled(std::size_t rank, extent size);

  std::size_t rank() const { return rank_; }
  extent operator[](std::size_t axis) const { return sizes_[axis]; }
  extent& operator[](std::size_t axis) { return sizes_[axis]; }
  const extent* begin() const { return sizes_.data(); }
  const extent* end() const { return sizes_.data() + rank_; }
  extent batch() const { return rank_ > 0 ? sizes_[0] : extent(1); }
  extent feature() const { return rank_ > 1 ? sizes_[1] : extent(1); }

  extent count() const;
  std::vector<extent> list() const { return {begin(), end()}; }

  // As for one `extent`.
  bool varies() const;
  tensor example() const;
  operator tensor() const;

  bool operator==(const extents& other) const;
  bool operator==(const tensor& other) const { return *this == extents(other); }

 private:
  std::array<extent, tensor::max_rank> sizes_{};
  std::size_t rank_ = 0;
};

bool is_surely_equal(const extents& left, const extents& right);
// As in "[batch]x3x[2*height]".
std::string formula_text(const extents& shape);

}  // namespace clinfer

template <>
struct fmt::formatter<clinfer::extents> : fmt::formatter<clinfer::tensor> {
  static auto format(const clinfer::extents& shape, format_context& context) {
    return fmt::formatter<clinfer::tensor>::format(shape.example(), context);
  }
};
