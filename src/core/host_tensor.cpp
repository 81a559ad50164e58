#include "core/host_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "core/checked.hpp"
#include "core/errors.hpp"
#include "core/half_bits.hpp"
#include "core/host_memory.hpp"

namespace clinfer {
namespace {

// A boolean as a file or a user may have stored it: unlike `bool`, it can hold any byte.
enum class boolean_byte : std::uint8_t {};

template <std::integral To>
To saturate(double value) {
  using limits = std::numeric_limits<To>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(limits::min())) return limits::min();
  if (value >= static_cast<double>(limits::max())) return limits::max();
  return static_cast<To>(value);
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<From, half_t>) {
    return convert<To>(half_bits::to_float(value.bits()));
  } else if constexpr (std::same_as<From, bfloat_t>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::same_as<From, boolean_byte>) {
    return convert<To>(value == boolean_byte{0} ? 0 : 1);
  } else if constexpr (std::same_as<To, boolean_byte>) {
    return value == 0 ? boolean_byte{0} : boolean_byte{1};
  } else if constexpr (std::same_as<To, half_t> && std::same_as<From, double>) {
    return half_t(value);
  } else if constexpr (std::same_as<To, half_t>) {
    return half_t::from_bits(half_bits::from_float(static_cast<float>(value)));
  } else if constexpr (std::same_as<To, bfloat_t>) {
    return bfloat_t(static_cast<float>(value));
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    return saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
void convert_all(std::span<From> source, std::span<To> destination) {
  std::transform(source.begin(), source.end(), destination.begin(),
                 [](From value) { return convert<To>(value); });
}

// Calls `visitor` with a span of the tensor's own element type.
template <class Visitor>
void visit_elements(const host_tensor& values, Visitor visitor) {
  const bool is_known = detail::with_element_type(values.type(), [&]<class Element>(Element /*example*/) {
    visitor(values.elements<std::conditional_t<std::same_as<Element, bool>, boolean_byte, Element>>());
  });
  if (!is_known) fail("there is no element type number {}", static_cast<int>(values.type()));
}

template <class Number>
Number get(const host_tensor& values, std::int64_t index) {
  Number found{};
  visit_elements(values, [&](auto elements) { found = convert<Number>(elements.data()[index]); });
  return found;
}

template <class Number>
void set(host_tensor& values, std::int64_t index, Number value) {
  visit_elements(values, [&]<class T>(std::span<T> elements) { elements.data()[index] = convert<T>(value); });
}

template <class Number>
std::vector<Number> to_numbers(const host_tensor& values) {
  std::vector<Number> result(static_cast<std::size_t>(values.count()));
  visit_elements(values, [&](auto elements) { convert_all(elements, std::span(result)); });
  return result;
}

template <class Number>
host_tensor from_numbers(data_types type, const tensor& shape, std::span<const Number> values) {
  require(std::ssize(values) == shape.count(), "the shape {} has {} elements, but {} values came", shape,
          shape.count(), values.size());
  host_tensor result(type, shape);
  visit_elements(result, [&](auto elements) { convert_all(values, elements); });
  return result;
}

// calloc leaves large blocks to the system's zero pages, so elements that are overwritten are written once.
std::shared_ptr<std::byte> allocate_zeros(std::size_t bytes) {
  auto* storage = static_cast<std::byte*>(std::calloc(std::max<std::size_t>(bytes, 1), 1));
  if (storage == nullptr) fail_for_host_memory(fmt::format("hold a tensor of {} bytes", bytes));
  return {storage, [](std::byte* released) { std::free(released); }};
}

}  // namespace

host_tensor::host_tensor(data_types type, const tensor& shape)
    : host_tensor(type, shape, allocate_zeros(checked_bytes(type, shape.count()))) {}

host_tensor::host_tensor(data_types type, const tensor& shape, std::shared_ptr<std::byte> elements)
    : type_(type), shape_(shape), count_(shape.count()), elements_(std::move(elements)) {}

host_tensor host_tensor::from_reals(data_types type, const tensor& shape, std::span<const double> values) {
  return from_numbers(type, shape, values);
}

host_tensor host_tensor::from_integers(data_types type, const tensor& shape,
                                       std::span<const std::int64_t> values) {
  return from_numbers(type, shape, values);
}

host_tensor host_tensor::scalar(data_types type, double value) {
  return from_reals(type, tensor(), {&value, 1});
}

std::span<std::byte> host_tensor::bytes() const {
  return {data(), checked_bytes(type(), count_)};
}

double host_tensor::real(std::int64_t index) const {
  return get<double>(*this, index);
}

std::int64_t host_tensor::integer(std::int64_t index) const {
  return get<std::int64_t>(*this, index);
}

void host_tensor::set_real(std::int64_t index, double value) {
  set(*this, index, value);
}

void host_tensor::set_integer(std::int64_t index, std::int64_t value) {
  set(*this, index, value);
}

std::vector<double> host_tensor::reals() const {
  return to_numbers<double>(*this);
}

std::vector<std::int64_t> host_tensor::integers() const {
  return to_numbers<std::int64_t>(*this);
}

host_tensor host_tensor::clone() const {
  if (is_deferred()) return part({tensor::filled(shape_.rank(), 0), shape_});
  host_tensor copy(type(), shape());
  std::ranges::copy(bytes(), copy.bytes().begin());
  return copy;
}

host_tensor host_tensor::with_shape(const tensor& shape) const {
  require(shape.count() == count_, "the shape {} has {} elements, but {} has {}", shape, shape.count(),
          shape_, count_);
  host_tensor result = *this;
  result.shape_ = shape;
  return result;
}

host_tensor host_tensor::converted(data_types type) const {
  if (type == type_) return *this;
  // Weights come this way. A loop for each other pair of types would only make the library larger.
  if (type_ != data_types::f32 && type != data_types::f32) {
    const bool are_integers =
        !data_type_traits::is_floating_point(type_) && !data_type_traits::is_floating_point(type);
    return are_integers ? from_integers(type, shape_, integers()) : from_reals(type, shape_, reals());
  }
  host_tensor result(type, shape());
  if (type == data_types::f32) {
    visit_elements(*this, [&](auto source) { convert_all(source, result.elements<float>()); });
  } else {
    visit_elements(result, [&](auto destination) { convert_all(elements<float>(), destination); });
  }
  return result;
}

}  // namespace clinfer
