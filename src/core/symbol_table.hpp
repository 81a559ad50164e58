// The symbols of one plan, all formulas over them, and the guards that compiling it has left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/extents.hpp"
#include "core/formula_tape.hpp"

namespace clinfer {

// What a table's formulas come to for one set of shapes.
class size_values {
 public:
  // Without values, each formula stands for its example.
  size_values() = default;
  explicit size_values(std::vector<std::int64_t> values) : values_(std::move(values)) {}

  std::int64_t operator[](extent number) const {
    return number.source() == nullptr || values_.empty() ? number.example() : values_[number.source()->place];
  }
  tensor operator[](const extents& shape) const;

 private:
  std::vector<std::int64_t> values_;
};

// It must outlive its extents. One thread at a time may use it until it is frozen, and then any.
class symbol_table {
 public:
  struct interval {
    double low;
    double high;
  };
  enum class question : std::uint8_t { sum, difference, product, quotient, maximum, equal, at_most };

  symbol_table() = default;
  symbol_table(const symbol_table&) = delete;
  symbol_table& operator=(const symbol_table&) = delete;

  // All symbols come before any formula.
  extent add_symbol(std::string name, std::int64_t example, std::int64_t least);

  // Uses the linear equations among the guards to define symbols by others. Says whether it found a new one.
  bool solve();
  // A symbol, or its definition. Sizes that must be equal then have one formula.
  extent resolved(extent symbol);

  // From now on each extent computes as its example, and only `evaluate` knows of other shapes.
  void freeze();
  bool is_frozen() const { return is_frozen_; }

  // Nothing unless all guards hold for these values of the symbols.
  std::optional<size_values> evaluate(std::span<const std::int64_t> symbols) const;
  // As in "7 <= height". With `symbols`, only the first that they break.
  std::vector<std::string> guards(std::span<const std::int64_t> symbols = {}) const;

  // The rest serves extent.cpp.

  extent add(formula wanted);
  extent add(polynomial terms);
  const formula& at(std::size_t place) const { return formulas_[place]; }
  const guard& guard_of(const formula& which) const { return tape_.guard_at(which.place); }
  // All values that it can take under the guards.
  interval range_of(const formula& which);
  void require_at_least(const formula& which, std::int64_t least);
  void require_at_most(const formula& which, std::int64_t most);
  void require_other_than(const formula& which, std::int64_t excluded);

  // Passes ask the same few questions over and over.
  template <class Compute>
  extent remembered(question which, extent left, extent right, Compute compute) {
    const std::tuple key{which, identity_of(left), identity_of(right)};
    if (const auto found = answers_.find(key); found != answers_.end()) return found->second;
    return answers_[key] = compute();
  }

 private:
  using identity = std::pair<bool, std::int64_t>;  // Whether it varies, and its place or else its value.
  using formula_key = std::tuple<formula::form, std::string, polynomial, std::vector<identity>>;

  static identity identity_of(extent number);
  interval derive_range(const formula& which) const;
  polynomial substituted(const polynomial& linear) const;
  extent append(formula added);

  std::deque<formula> formulas_;
  formula_tape tape_;
  std::map<formula_key, std::size_t> places_;
  std::vector<interval> ranges_;  // Of the first formulas. A new guard outdates those from its own on.
  std::map<std::size_t, polynomial> definitions_;
  std::map<std::tuple<question, identity, identity>, extent> answers_;
  bool is_frozen_ = false;
};

polynomial terms_of(extent number);

}  // namespace clinfer
