#include "import/elements.hpp"

#include <algorithm>
#include <array>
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

// A file's elements need not be aligned, so each is copied out before it is converted.
template <class Stored, class Loaded, class Convert>
void convert_each(std::string_view bytes, const host_tensor& result, Convert convert) {
  for (Loaded& element : result.elements<Loaded>()) {
    Stored stored{};
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&stored), sizeof stored));
    element = convert(stored);
  }
}

template <class Stored, class Loaded>
void cast_each(std::string_view bytes, const host_tensor& result) {
  convert_each<Stored, Loaded>(bytes, result, [](Stored stored) { return static_cast<Loaded>(stored); });
}

float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

// The ends of the doubles are how models say "no limit".
float to_float(double number) {
  const auto narrow = static_cast<float>(number);
  require(!std::isinf(narrow) || std::abs(number) >= std::numeric_limits<double>::max(),
          "the value {} does not fit f32", number);
  return narrow;
}

std::int64_t to_signed(std::uint64_t number) {
  require(std::in_range<std::int64_t>(number), "the value {} does not fit i64", number);
  return static_cast<std::int64_t>(number);
}

void check_size(stored_type type, const tensor& shape, std::string_view bytes) {
  const std::size_t size = size_of(type);
  require(bytes.size() % size == 0 && std::cmp_equal(bytes.size() / size, shape.count()),
          "the data is cut short or damaged: the shape {} needs {} elements of {} bytes, but {} bytes came",
          shape, shape.count(), size, bytes.size());
}

host_tensor read_part(stored_type type, std::string_view bytes, const mapped_file& file,
                      const view& elements) {
  // Before, since a file that has shrunk would raise a signal, and after, to vouch for what was read.
  file.require_unchanged();
  host_tensor bits = read_view(std::as_bytes(std::span(bytes)).data(),
                               type == stored_type::f32 ? data_types::f32 : data_types::f16, elements);
  file.require_unchanged();
  return type == stored_type::bf16 ? decode(type, bits.shape(), as_text(bits.bytes())) : bits;
}

}  // namespace

std::size_t size_of(stored_type type) {
  using enum stored_type;
  switch (type) {
    case i16:
    case u16:
    case f16:
    case bf16: return 2;
    case i32:
    case u32:
    case f32: return 4;
    case i64:
    case u64:
    case f64: return 8;
    default: return 1;
  }
}

data_types loaded_type(stored_type type) {
  using enum stored_type;
  switch (type) {
    case boolean: return data_types::boolean;
    case i8: return data_types::i8;
    case u8: return data_types::u8;
    case i16:
    case u16:
    case i32: return data_types::i32;
    case u32:
    case i64:
    case u64: return data_types::i64;
    case f16: return data_types::f16;
    default: return data_types::f32;
  }
}

stored_type stored_as(data_types type) {
  using enum stored_type;
  constexpr std::array in_order{i8, u8, f16, f32, i32, i64, boolean};
  return in_order.at(static_cast<std::size_t>(type));
}

stored_type exactly(stored_type type) {
  return type == stored_type::f64 ? stored_type::i64 : type;
}

tensor stored_shape(std::span<const std::int64_t> dimensions) {
  require<unsupported>(dimensions.size() <= tensor::max_rank, "a tensor of rank {} (the limit is {})",
                       dimensions.size(), tensor::max_rank);
  const tensor shape(dimensions);
  require(spans_at_most(shape, limits::most_elements), "the shape {} spans more than {} elements", shape,
          limits::most_elements);
  return shape;
}

host_tensor decode(stored_type type, const tensor& shape, std::string_view bytes) {
  check_size(type, shape, bytes);
  host_tensor result(loaded_type(type), shape);
  using enum stored_type;
  switch (type) {
    case boolean: cast_each<std::uint8_t, bool>(bytes, result); break;
    case i16: cast_each<std::int16_t, std::int32_t>(bytes, result); break;
    case u16: cast_each<std::uint16_t, std::int32_t>(bytes, result); break;
    case u32: cast_each<std::uint32_t, std::int64_t>(bytes, result); break;
    case f64: convert_each<double, float>(bytes, result, to_float); break;
    case u64: convert_each<std::uint64_t, std::int64_t>(bytes, result, to_signed); break;
    case bf16: convert_each<std::uint16_t, float>(bytes, result, from_bfloat16); break;
    default: std::ranges::copy(std::as_bytes(std::span(bytes)), result.bytes().data());
  }
  return result;
}

host_tensor decode(stored_type type, const tensor& shape, std::string_view bytes, const mapped_file* file,
                   std::size_t model_bytes) {
  using enum stored_type;
  constexpr std::int64_t fewest_deferred = 1 << 14;
  const bool is_weight = (type == f32 || type == f16 || type == bf16) && shape.count() >= fewest_deferred;
  if (file == nullptr || std::max(file->bytes().size(), model_bytes) < limits::large_model_bytes ||
      !is_weight) {
    host_tensor values = decode(type, shape, bytes);
    if (file != nullptr) file->evict(bytes);
    return values;
  }
  check_size(type, shape, bytes);
  const auto make = [type, bytes, source = *file](const tensor& whole, const box& wanted) {
    return read_part(type, bytes, source, view_of(wanted, dense_view(whole, row_major(whole.rank()))));
  };
  return {loaded_type(type), shape, element_recipe{make, true}};
}

}  // namespace clinfer
