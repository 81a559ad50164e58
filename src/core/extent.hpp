// A size, a stride or an offset that may follow from a program's input shapes.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/checked.hpp"

namespace clinfer {

struct formula;

// It computes as an integer does, and throws on overflow. One that varies is a formula over symbols, and also
// has the value that this gives for the shapes being compiled: its example. A comparison is answered for the
// example, and leaves a guard in the symbols' table unless the answer is certain. So code that is right for
// integers is right for all shapes that meet its guards.
class extent {
 public:
  constexpr extent() = default;
  template <std::integral Integer>
  constexpr extent(Integer number) : example_(static_cast<std::int64_t>(number)) {}
  explicit extent(const formula& source);

  bool varies() const { return formula_ != nullptr && !is_frozen(); }
  // It leaves no guard, so it must decide nothing but speed.
  std::int64_t example() const { return example_; }
  // This guards that it keeps its value. Each other value then needs a plan of its own.
  operator std::int64_t() const { return formula_ == nullptr ? example_ : fixed(); }
  // Null for a plain number.
  const formula* source() const { return formula_; }

  extent& operator+=(extent other);
  extent& operator-=(extent other);
  extent& operator*=(extent other);
  extent& operator/=(extent other);

 private:
  bool is_frozen() const;
  std::int64_t fixed() const;

  std::int64_t example_ = 0;
  const formula* formula_ = nullptr;
};

// For operands of which at least one varies.
namespace symbolic {
extent sum(extent left, extent right);
extent difference(extent left, extent right);
extent product(extent left, extent right);
extent quotient(extent dividend, extent divisor);
bool is_equal(extent left, extent right);
bool is_at_most(extent left, extent right);
}  // namespace symbolic

template <class Number>
concept extent_or_integer = std::same_as<Number, extent> || std::integral<Number>;
// Templates match exactly, and so win over the built-in operators that a conversion would reach.
template <class Left, class Right>
concept extent_operands =
    extent_or_integer<Left> && extent_or_integer<Right> && !(std::integral<Left> && std::integral<Right>);

inline bool either_varies(extent left, extent right) {
  return left.varies() || right.varies();
}

template <class Left, extent_operands<Left> Right>
extent operator+(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::sum(left, right);
  return checked_sum(left, right);
}
template <class Left, extent_operands<Left> Right>
extent operator-(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::difference(left, right);
  return checked_difference(left, right);
}
template <class Left, extent_operands<Left> Right>
extent operator*(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::product(left, right);
  return checked_product(left, right);
}
template <class Left, extent_operands<Left> Right>
extent operator/(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::quotient(left, right);
  return extent(left).example() / extent(right).example();
}
template <class Left, extent_operands<Left> Right>
extent operator%(Left left, Right right) {
  return left - left / right * right;
}
inline extent operator-(extent number) {
  return 0 - number;
}

template <class Left, extent_operands<Left> Right>
bool operator==(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::is_equal(left, right);
  return extent(left).example() == extent(right).example();
}
template <class Left, extent_operands<Left> Right>
bool operator<=(Left left, Right right) {
  if (either_varies(left, right)) return symbolic::is_at_most(left, right);
  return extent(left).example() <= extent(right).example();
}
template <class Left, extent_operands<Left> Right>
bool operator!=(Left left, Right right) {
  return !(left == right);
}
template <class Left, extent_operands<Left> Right>
bool operator>=(Left left, Right right) {
  return right <= left;
}
template <class Left, extent_operands<Left> Right>
bool operator<(Left left, Right right) {
  return !(right <= left);
}
template <class Left, extent_operands<Left> Right>
bool operator>(Left left, Right right) {
  return !(left <= right);
}

template <class Left, extent_operands<Left> Right>
extent divide_up(Left value, Right divisor) {
  return (value + divisor - 1) / divisor;
}
template <class Left, extent_operands<Left> Right>
extent round_up(Left value, Right multiple) {
  return divide_up(value, multiple) * multiple;
}
inline extent magnitude(extent number) {
  return number < 0 ? -number : number;
}

// Unlike std::max and std::min, these leave no guard.
extent max_of(extent left, extent right);
extent min_of(extent left, extent right);

// Whether all pairs are equal. If they are not, its one guard is that they never all become so.
bool are_equal(std::span<const std::pair<extent, extent>> pairs);

// These leave no guard, and say no unless the fact holds for all shapes that meet the guards so far. They are
// for choices that are right either way.
bool is_surely_equal(extent left, extent right);
bool is_surely_at_most(extent left, extent right);
bool is_surely_multiple(extent number, std::int64_t factor);

// Its value if all symbols were large. Unlike the example, this ranks sizes alike for all shapes.
double rough_size(extent number);

using size_function = std::function<std::int64_t(std::span<const std::int64_t>)>;
// What no polynomial can say: the host calls `function` for each new shape, on any thread. Equal names must
// mean equal functions.
extent derived(std::string name, std::vector<extent> operands, size_function function);

// As in "2*batch + 1". fmt shows the example.
std::string formula_text(extent number);

}  // namespace clinfer

template <>
struct fmt::formatter<clinfer::extent> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(clinfer::extent number, format_context& context) {
    return fmt::format_to(context.out(), "{}", number.example());
  }
};
