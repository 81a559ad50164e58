// Seeded choices of sizes, shapes and tensors.
#pragma once

#include <random>

#include "ops/harness.hpp"

namespace clinfer::ops {

class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(engine_() % (most - least + 1));
  }
  bool flip() { return between(0, 1) == 1; }
  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }

  std::vector<std::int64_t> list(std::size_t count, std::int64_t least, std::int64_t most) {
    std::vector<std::int64_t> numbers(count);
    for (std::int64_t& number : numbers) number = between(least, most);
    return numbers;
  }

  std::int64_t size() { return between(0, 24) == 0 ? 0 : one_of({1, 2, 3, 5, 7}); }

  tensor shape(std::int64_t least_rank, std::int64_t most_rank) {
    tensor result = tensor::filled(between(least_rank, most_rank), 1);
    for (std::size_t axis = 0; axis < result.rank(); ++axis) result[axis] = size();
    return result;
  }

  // A shape that broadcasts to `whole`.
  tensor part_of(const tensor& whole) {
    std::vector<std::int64_t> sizes(whole.begin() + between(0, std::ssize(whole.sizes())), whole.end());
    for (std::int64_t& each : sizes) each = flip() ? each : 1;
    return tensor(sizes);
  }

  std::int64_t axis(const tensor& of) {
    const std::int64_t rank = std::ssize(of.sizes());
    return between(-rank, rank - 1);
  }

  // Floats are quarters, so that most sums and products are exact.
  host_tensor numbers(data_types type, const tensor& dimensions, std::int64_t least = -8,
                      std::int64_t most = 8) {
    const double unit = data_type_traits::is_floating_point(type) ? 0.25 : 1;
    host_tensor result(type, dimensions);
    for (std::int64_t index = 0; index < result.count(); ++index)
      result.set_real(index, unit * static_cast<double>(between(least, most)));
    return result;
  }

  host_tensor reals(const tensor& dimensions) { return numbers(one_of({f16, f32}), dimensions); }

 private:
  std::mt19937 engine_;
};

}  // namespace clinfer::ops
