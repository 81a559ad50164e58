#include "verify/distances.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace clinfer::verifying {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double share_that_differs(const host_tensor& found, const host_tensor& expected) {
  double count = 0;
  for (std::int64_t index = 0; index < found.count(); ++index)
    count += found.integer(index) != expected.integer(index) ? 1 : 0;
  return count == 0 ? 0 : count / static_cast<double>(found.count());
}

// A mask's huge negative values would excuse any error in the others, so the two are measured apart.
double relative_error(const host_tensor& found, const host_tensor& expected) {
  double highest = 1;
  for (std::int64_t index = 0; index < expected.count(); ++index) {
    if (std::isfinite(expected.real(index))) highest = std::max(highest, expected.real(index));
  }
  struct sums {
    double errors = 0;
    double squares = 0;
    double error() const { return errors == 0 ? 0 : std::sqrt(errors / squares); }
  };
  sums masked;
  sums plain;
  for (std::int64_t index = 0; index < found.count(); ++index) {
    const double value = found.real(index);
    const double wanted = expected.real(index);
    if (std::isfinite(value) && std::isfinite(wanted)) {
      sums& group = wanted < -1000 * highest ? masked : plain;
      group.errors += (value - wanted) * (value - wanted);
      group.squares += wanted * wanted;
    } else if (value != wanted && !(std::isnan(value) && std::isnan(wanted))) {
      return infinity;
    }
  }
  return std::max(masked.error(), plain.error());
}

}  // namespace

double error_of(const host_tensor& found, const host_tensor& expected) {
  if (found.count() != expected.count()) return infinity;
  return data_type_traits::is_floating_point(expected.type()) ? relative_error(found, expected)
                                                              : share_that_differs(found, expected);
}

host_tensor quantised_as(data_types type, const host_tensor& integers) {
  if (integers.type() == type) return integers;
  host_tensor shifted(type, integers.shape());
  std::ranges::transform(integers.bytes(), shifted.bytes().begin(),
                         [](std::byte each) { return each ^ std::byte{0x80}; });
  return shifted;
}

double error_of_quantised(const host_tensor& found, const host_tensor& expected) {
  double squares = 0;
  for (std::int64_t index = 0; index < found.count(); ++index)
    squares += std::pow(found.real(index) - expected.real(index), 2);
  return squares == 0 ? 0 : std::sqrt(squares / static_cast<double>(found.count())) / 256;
}

double error_of(std::span<const host_tensor> found, std::span<const host_tensor> expected) {
  if (!std::ranges::equal(found, expected, {}, &host_tensor::shape, &host_tensor::shape)) return infinity;
  double worst = 0;
  for (std::size_t index = 0; index < found.size(); ++index)
    worst = std::max(worst, error_of(found[index], expected[index]));
  return worst;
}

}  // namespace clinfer::verifying
