// Formulas and their guards in flat arrays. Each new shape runs through thousands of them, seldom from a warm
// cache, where following pointers would take longer than a small model's run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/formula.hpp"

namespace clinfer {

// What a formula may come to.
struct guard {
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
  std::vector<std::int64_t> excluded{};

  bool admits(std::int64_t value) const {
    return least <= value && value <= most && std::ranges::count(excluded, value) == 0;
  }
  bool operator==(const guard&) const = default;
};

class formula_tape {
 public:
  // Gives its example. If that overflows, nothing is added.
  std::optional<std::int64_t> append(const formula& next);

  guard& guard_at(std::size_t place) { return instructions_[place].allowed; }
  const guard& guard_at(std::size_t place) const { return instructions_[place].allowed; }

  // The values up to the first formula that overflows or breaks its guard.
  std::vector<std::int64_t> run(std::span<const std::int64_t> symbols) const;

 private:
  // The words of a sum are, for each term, its coefficient, its degree and its variables. Those of the other
  // kinds are, for each operand, whether it varies and its place or else its value.
  struct instruction {
    formula::form kind;
    std::uint32_t function;
    std::uint32_t first_word;
    std::uint32_t word_count;
    guard allowed{};
  };

  std::optional<std::int64_t> compute(const instruction& which, std::span<const std::int64_t> values) const;

  std::vector<instruction> instructions_;
  std::vector<std::int64_t> words_;
  std::vector<size_function> functions_;
  std::vector<std::int64_t> examples_;
};

}  // namespace clinfer
