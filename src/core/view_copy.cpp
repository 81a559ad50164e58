// Copies between views and dense tensors. All the weights of a model pass through here.
#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/errors.hpp"
#include "core/host_tensor.hpp"

namespace clinfer {
namespace {

// A `view_axis` in plain integers, for the inner loops.
struct walked_axis {
  std::int64_t size = 1;
  std::int64_t stride = 0;
  std::int64_t block = 0;
  std::int64_t block_stride = 0;
  std::int64_t phase = 0;

  std::int64_t at(std::int64_t coordinate) const {
    if (block == 0) return coordinate * stride;
    return (coordinate + phase) / block * block_stride + (coordinate + phase) % block * stride;
  }
};

struct element_walk {
  std::int64_t offset;
  std::vector<walked_axis> axes{};
};

// Over as few axes as possible, and at least one.
element_walk walk_of(const view& source) {
  element_walk result{source.offset};
  for (const view_axis& each : source.axes) {
    const walked_axis axis{each.size, each.stride, each.block, each.block_stride, each.phase};
    if (axis.size == 1) {
      result.offset += axis.at(0);
    } else if (!result.axes.empty() && axis.block == 0 && result.axes.back().block == 0 &&
               result.axes.back().stride == axis.size * axis.stride) {
      result.axes.back() = {.size = result.axes.back().size * axis.size, .stride = axis.stride};
    } else {
      result.axes.push_back(axis);
    }
  }
  if (result.axes.empty()) result.axes.emplace_back();
  return result;
}

// Visits a view's elements in row-major order. It reads a const buffer, and writes any other.
template <std::int64_t ElementBytes, class Byte>
class copier {
 public:
  copier(Byte* buffer, std::byte* dense) : buffer_(buffer), dense_(dense) {}

  void copy(std::int64_t offset, std::span<const walked_axis> axes) {
    const walked_axis& outer = axes.front();
    if (axes.size() == 1) {
      copy_row(offset, outer);
      return;
    }
    if (axes.size() == 2 && outer.block == 0 && outer.stride == 1 && axes[1].block == 0) {
      copy_transposed(offset, outer.size, axes[1]);
      return;
    }
    for (std::int64_t index = 0; index < outer.size; ++index) copy(offset + outer.at(index), axes.subspan(1));
  }

 private:
  // A band of rows at a time, so that each line of the cache is met once. Weights have strides that are
  // powers of two, so few lines stay.
  void copy_transposed(std::int64_t offset, std::int64_t rows, const walked_axis& row) {
    constexpr std::int64_t band = 32;
    const std::int64_t pitch = row.size * ElementBytes;
    for (std::int64_t first = 0; first < rows; first += band) {
      const std::int64_t count = std::min(band, rows - first);
      for (std::int64_t column = 0; column < row.size; ++column) {
        Byte* const place = buffer_ + (offset + first + column * row.stride) * ElementBytes;
        std::byte* const dense = dense_ + first * pitch + column * ElementBytes;
        for (std::int64_t index = 0; index < count; ++index)
          transfer(place + index * ElementBytes, dense + index * pitch, 1);
      }
    }
    dense_ += rows * pitch;
  }

  void copy_row(std::int64_t offset, const walked_axis& row) {
    if (row.block == 0) {
      copy_run(offset, row.size, row.stride);
      return;
    }
    for (std::int64_t done = 0; done < row.size;) {
      const std::int64_t count = std::min(row.size - done, row.block - (done + row.phase) % row.block);
      copy_run(offset + row.at(done), count, row.stride);
      done += count;
    }
  }

  void copy_run(std::int64_t offset, std::int64_t count, std::int64_t stride) {
    Byte* const first = buffer_ + offset * ElementBytes;
    std::byte* const dense = dense_;
    dense_ += count * ElementBytes;
    if (stride == 1) {
      transfer(first, dense, count);
      return;
    }
    for (std::int64_t index = 0; index < count; ++index) {
      transfer(first + index * stride * ElementBytes, dense + index * ElementBytes, 1);
    }
  }

  static void transfer(Byte* place, std::byte* dense, std::int64_t count) {
    const auto bytes = static_cast<std::size_t>(count * ElementBytes);
    if constexpr (std::is_const_v<Byte>) {
      std::memcpy(dense, place, bytes);
    } else {
      std::memcpy(place, dense, bytes);
    }
  }

  Byte* buffer_;
  std::byte* dense_;
};

template <class Byte>
void copy_elements(Byte* buffer, const view& elements, const host_tensor& values) {
  if (values.count() == 0) return;
  const element_walk walk = walk_of(elements);
  std::byte* const dense = values.bytes().data();
  switch (data_type_traits::size_of(values.type())) {
    case 1: copier<1, Byte>(buffer, dense).copy(walk.offset, walk.axes); break;
    case 2: copier<2, Byte>(buffer, dense).copy(walk.offset, walk.axes); break;
    case 4: copier<4, Byte>(buffer, dense).copy(walk.offset, walk.axes); break;
    case 8: copier<8, Byte>(buffer, dense).copy(walk.offset, walk.axes); break;
    default: fail<internal_error>("cannot copy elements of type {}", values.type());
  }
}

}  // namespace

host_tensor read_view(const std::byte* buffer, data_types type, const view& elements) {
  host_tensor result(type, elements.shape());
  copy_elements(buffer, elements, result);
  return result;
}

void write_view(std::byte* buffer, const view& elements, const host_tensor& values) {
  require<internal_error>(elements.shape() == values.shape(),
                          "cannot write values of shape {} to a view of {}", values.shape(),
                          elements.shape());
  copy_elements(buffer, elements, values);
}

}  // namespace clinfer
