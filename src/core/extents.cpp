#include "core/extents.hpp"

#include <algorithm>

namespace clinfer {

extents::extents(std::span<const extent> sizes) : rank_(tensor::filled(sizes.size(), 0).rank()) {
  std::ranges::copy(sizes, sizes_.begin());
}

extents::extents(const tensor& sizes) : rank_(sizes.rank()) {
  std::ranges::copy(sizes, sizes_.begin());
}

extents extents::filled(std::size_t rank, extent size) {
  extents shape = tensor::filled(rank, 0);
  std::fill_n(shape.sizes_.begin(), rank, size);
  return shape;
}

extent extents::count() const {
  // This also finds the faults.
  const std::int64_t present = example().count();
  if (!varies()) return present;
  extent product = 1;
  for (const extent size : *this) product *= magnitude(size);
  return product;
}

bool extents::varies() const {
  return std::ranges::any_of(*this, &extent::varies);
}

tensor extents::example() const {
  tensor shape = tensor::filled(rank_, 0);
  for (std::size_t axis = 0; axis < rank_; ++axis) shape[axis] = sizes_[axis].example();
  return shape;
}

extents::operator tensor() const {
  tensor shape = tensor::filled(rank_, 0);
  for (std::size_t axis = 0; axis < rank_; ++axis) shape[axis] = sizes_[axis];
  return shape;
}

bool extents::operator==(const extents& other) const {
  if (rank_ != other.rank_) return false;
  std::array<std::pair<extent, extent>, tensor::max_rank> pairs;
  for (std::size_t axis = 0; axis < rank_; ++axis) pairs[axis] = {sizes_[axis], other[axis]};
  return are_equal(std::span(pairs).first(rank_));
}

bool is_surely_equal(const extents& left, const extents& right) {
  return std::ranges::equal(left, right,
                            [](extent one, extent other) { return is_surely_equal(one, other); });
}

std::string formula_text(const extents& shape) {
  if (shape.rank() == 0) return "scalar";
  std::string text;
  for (const extent size : shape) {
    if (!text.empty()) text += 'x';
    text += size.varies() ? fmt::format("[{}]", formula_text(size)) : std::to_string(size.example());
  }
  return text;
}

}  // namespace clinfer
