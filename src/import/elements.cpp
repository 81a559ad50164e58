#include "import/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "core/checked.hpp"
#include "core/deferred.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"

namespace clinfer {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied as files store them");

// The ends of the doubles are how models say "no limit".
void check_fits_float(double number) {
  require(!std::isinf(static_cast<float>(number)) || std::abs(number) >= std::numeric_limits<double>::max(),
          "the value {} does not fit f32", number);
}

void check_fits_signed(std::uint64_t number) {
  require(std::in_range<std::int64_t>(number), "the value {} does not fit i64", number);
}

void check_size(model_type type, const tensor& shape, std::string_view bytes) {
  const std::size_t needed = stored_size(type, shape.count());
  require(bytes.size() == needed,
          "the data is cut short or damaged: the shape {} needs {} elements in {} bytes, but {} bytes came",
          shape, shape.count(), needed, bytes.size());
}

host_tensor read_part(model_type type, std::string_view bytes, const mapped_file& file, const tensor& whole,
                      const box& wanted) {
  // Before, since a file that has shrunk would raise a signal, and after, to vouch for what was read.
  file.require_unchanged();
  host_tensor values = type.narrow != nullptr
                           ? unpack(*type.narrow, whole, bytes, wanted)
                           : read_view(std::as_bytes(std::span(bytes)).data(), type.held_as,
                                       view_of(wanted, dense_view(whole, row_major(whole.rank()))));
  file.require_unchanged();
  return values;
}

}  // namespace

std::size_t stored_size(model_type type, std::int64_t count) {
  if (type.narrow == nullptr) return checked_bytes(type.held_as, count);
  return (static_cast<std::size_t>(checked_product(count, type.narrow->bits)) + 7) / 8;
}

tensor stored_shape(std::span<const std::int64_t> dimensions) {
  require<unsupported>(dimensions.size() <= tensor::max_rank, "a tensor of rank {} (the limit is {})",
                       dimensions.size(), tensor::max_rank);
  const tensor shape(dimensions);
  require(spans_at_most(shape, limits::most_elements), "the shape {} spans more than {} elements", shape,
          limits::most_elements);
  return shape;
}

host_tensor decode(model_type type, const tensor& shape, std::string_view bytes) {
  check_size(type, shape, bytes);
  if (type.narrow != nullptr)
    return unpack(*type.narrow, shape, bytes, {tensor::filled(shape.rank(), 0), shape});
  host_tensor result(type.held_as, shape);
  if (type.held_as == data_types::boolean) {
    std::ranges::transform(bytes, result.elements<bool>().begin(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(std::as_bytes(std::span(bytes)), result.bytes().data());
  }
  return result;
}

host_tensor decode(model_type type, const tensor& shape, std::string_view bytes, const mapped_file* file,
                   std::size_t model_bytes) {
  constexpr std::int64_t fewest_deferred = 1 << 14;
  const bool is_float = type.narrow == nullptr && data_type_traits::is_floating_point(type.held_as) &&
                        type.held_as != data_types::f64;
  const bool is_weight =
      (is_float || data_type_traits::is_quantized(type.held_as)) && shape.count() >= fewest_deferred;
  if (file == nullptr || std::max(file->bytes().size(), model_bytes) < limits::large_model_bytes ||
      !is_weight) {
    host_tensor values = decode(type, shape, bytes);
    if (file != nullptr) file->evict(bytes);
    return values;
  }
  check_size(type, shape, bytes);
  const auto make = [type, bytes, source = *file](const tensor& whole, const box& wanted) {
    return read_part(type, bytes, source, whole, wanted);
  };
  return {type.held_as, shape, element_recipe{make, true}};
}

host_tensor in_usual_type(const host_tensor& values) {
  using enum data_types;
  switch (values.type()) {
    case f64: std::ranges::for_each(values.elements<double>(), check_fits_float); [[fallthrough]];
    case bf16: return values.converted(f32);
    case i16:
    case u16: return values.converted(i32);
    case u64: std::ranges::for_each(values.elements<std::uint64_t>(), check_fits_signed); [[fallthrough]];
    case u32: return values.converted(i64);
    default: return values;
  }
}

}  // namespace clinfer
