// What stands behind an extent that varies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/extent.hpp"
#include "core/polynomial.hpp"

namespace clinfer {

class symbol_table;

// Equal ones are one object. The variables of a sum's terms are the places of other kinds in the table.
struct formula {
  enum class form : std::uint8_t { symbol, sum, floor_quotient, maximum, function };

  form kind;
  std::string name{};  // Of a symbol or a function.
  polynomial terms{};
  std::vector<extent> operands{};
  size_function function{};

  symbol_table* table = nullptr;
  std::size_t place = 0;
  std::int64_t example = 0;
  double rough = 0;  // See `rough_size`.
};

}  // namespace clinfer
