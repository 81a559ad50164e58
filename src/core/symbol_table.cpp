#include "core/symbol_table.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace clinfer {
namespace {

using interval = symbol_table::interval;

constexpr double rough_symbol = 4096;

double roughly(const formula& which) {
  if (which.kind == formula::form::symbol || which.kind == formula::form::function) return rough_symbol;
  if (which.kind == formula::form::maximum)
    return std::max(rough_size(which.operands[0]), rough_size(which.operands[1]));
  if (which.kind == formula::form::floor_quotient)
    return rough_size(which.operands[0]) / std::max(rough_size(which.operands[1]), 1.0);
  double total = 0;
  for (const auto& [variables, coefficient] : which.terms) {
    auto term = static_cast<double>(coefficient);
    for (const std::size_t place : variables) term *= which.table->at(place).rough;
    total += term;
  }
  return total;
}

interval product_of(interval left, interval right) {
  const auto [low, high] = std::minmax(
      {left.low * right.low, left.low * right.high, left.high * right.low, left.high * right.high});
  return {low, high};
}

std::string text_of(const formula& which, const guard& allowed) {
  const auto& [least, most, excluded] = allowed;
  const std::string value = formula_text(extent(which));
  if (least == most) return fmt::format("{} = {}", value, least);
  std::string text = least != guard().least ? fmt::format("{} <= {}", least, value) : value;
  if (most != guard().most) text += fmt::format(" <= {}", most);
  for (const std::int64_t other : excluded) text += fmt::format(", not {}", other);
  return text;
}

// The symbol that an equation defines best: one whose definition has no minus, and so a clear lower bound.
std::optional<std::size_t> pivot_of(const polynomial& zero) {
  std::optional<std::size_t> found;
  for (const auto& [variables, coefficient] : zero) {
    if (variables.empty() || (coefficient != 1 && coefficient != -1)) continue;
    const auto has_same_sign = [sign = coefficient > 0](const auto& term) {
      return (term.second > 0) == sign;
    };
    if (std::ranges::count_if(zero, has_same_sign) == 1) return variables[0];
    if (!found) found = variables[0];
  }
  return found;
}

}  // namespace

tensor size_values::operator[](const extents& shape) const {
  tensor sizes = tensor::filled(shape.rank(), 0);
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) sizes[axis] = (*this)[shape[axis]];
  return sizes;
}

polynomial terms_of(extent number) {
  if (!number.varies()) return constant_polynomial(number.example());
  const formula& source = *number.source();
  return source.kind == formula::form::sum ? source.terms : polynomial{{{source.place}, 1}};
}

extent symbol_table::add_symbol(std::string name, std::int64_t example, std::int64_t least) {
  const extent symbol = append({.kind = formula::form::symbol, .name = std::move(name), .example = example});
  require_at_least(*symbol.source(), least);
  return symbol;
}

bool symbol_table::solve() {
  const auto is_linear = [&](const auto& term) {
    return term.first.empty() || (term.first.size() == 1 && at(term.first[0]).kind == formula::form::symbol);
  };
  const std::size_t known = definitions_.size();
  for (const formula& each : formulas_) {
    if (const guard& allowed = tape_.guard_at(each.place); allowed.least != allowed.most) continue;
    const polynomial terms = terms_of(extent(each));
    if (!std::ranges::all_of(terms, is_linear)) continue;
    polynomial zero = plus_multiple(substituted(terms), constant_polynomial(each.example), -1);
    if (zero.empty()) continue;
    zero = divided_exactly(zero, constant_polynomial(content_of(zero))).value();
    if (const std::optional<std::size_t> pivot = pivot_of(zero))
      definitions_[*pivot] = plus_multiple({{{*pivot}, 1}}, zero, -zero.at({*pivot}));
  }
  return definitions_.size() > known;
}

extent symbol_table::resolved(extent symbol) {
  return add(substituted(terms_of(symbol)));
}

polynomial symbol_table::substituted(const polynomial& linear) const {
  polynomial result;
  for (const auto& [variables, coefficient] : linear) {
    const auto defined = variables.empty() ? definitions_.end() : definitions_.find(variables[0]);
    result = plus_multiple(
        std::move(result),
        defined != definitions_.end() ? substituted(defined->second) : polynomial{{variables, 1}},
        coefficient);
  }
  return result;
}

void symbol_table::freeze() {
  is_frozen_ = true;
  places_ = {};
  answers_ = {};
  ranges_ = {};
}

std::optional<size_values> symbol_table::evaluate(std::span<const std::int64_t> symbols) const {
  std::vector<std::int64_t> values = tape_.run(symbols);
  return values.size() == formulas_.size() ? std::optional(size_values(std::move(values))) : std::nullopt;
}

std::vector<std::string> symbol_table::guards(std::span<const std::int64_t> symbols) const {
  std::vector<std::string> texts;
  for (const formula& each : formulas_) {
    const guard& allowed = tape_.guard_at(each.place);
    if (symbols.empty() && allowed != guard()) texts.push_back(text_of(each, allowed));
  }
  const std::size_t broken = symbols.empty() ? formulas_.size() : tape_.run(symbols).size();
  if (broken < formulas_.size()) texts.push_back(text_of(formulas_[broken], tape_.guard_at(broken)));
  return texts;
}

symbol_table::identity symbol_table::identity_of(extent number) {
  return {number.varies(),
          number.varies() ? static_cast<std::int64_t>(number.source()->place) : number.example()};
}

extent symbol_table::add(formula wanted) {
  formula_key key{wanted.kind, wanted.name, wanted.terms, {}};
  for (const extent operand : wanted.operands) std::get<3>(key).push_back(identity_of(operand));
  if (const auto found = places_.find(key); found != places_.end()) return extent(formulas_[found->second]);

  const extent added = append(std::move(wanted));
  places_.emplace(std::move(key), added.source()->place);
  return added;
}

extent symbol_table::append(formula added) {
  const std::optional<std::int64_t> example = tape_.append(added);
  require(example.has_value(), "a size overflows 64 bits");
  added.table = this;
  added.place = formulas_.size();
  added.example = *example;
  added.rough = roughly(added);
  return extent(formulas_.emplace_back(std::move(added)));
}

extent symbol_table::add(polynomial terms) {
  if (terms.empty()) return 0;
  const auto& [leading, coefficient] = *terms.begin();
  if (leading.empty()) return coefficient;
  if (terms.size() == 1 && leading.size() == 1 && coefficient == 1) return extent(formulas_[leading[0]]);
  return add(formula{.kind = formula::form::sum, .terms = std::move(terms)});
}

interval symbol_table::range_of(const formula& which) {
  while (ranges_.size() <= which.place) {
    const formula& next = formulas_[ranges_.size()];
    const interval derived = derive_range(next);
    const guard& allowed = tape_.guard_at(next.place);
    ranges_.push_back({std::max(derived.low, static_cast<double>(allowed.least)),
                       std::min(derived.high, static_cast<double>(allowed.most))});
  }
  return ranges_[which.place];
}

interval symbol_table::derive_range(const formula& which) const {
  const auto exactly = [](std::int64_t number) {
    return interval{static_cast<double>(number), static_cast<double>(number)};
  };
  if (which.kind == formula::form::symbol || which.kind == formula::form::function)
    return {-HUGE_VAL, HUGE_VAL};
  if (which.kind == formula::form::sum) {
    interval total{0, 0};
    for (const auto& [variables, coefficient] : which.terms) {
      interval term = exactly(coefficient);
      for (const std::size_t place : variables) term = product_of(term, ranges_[place]);
      total = {total.low + term.low, total.high + term.high};
    }
    return total;
  }
  const auto range_of_operand = [&](extent operand) {
    return operand.source() != nullptr ? ranges_[operand.source()->place] : exactly(operand.example());
  };
  const interval left = range_of_operand(which.operands[0]);
  const interval right = range_of_operand(which.operands[1]);
  if (which.kind == formula::form::maximum)
    return {std::max(left.low, right.low), std::max(left.high, right.high)};
  const double least_divisor = std::max(right.low, 1.0);
  return {std::floor(left.low / (left.low < 0 ? least_divisor : right.high)),
          std::floor(left.high / (left.high < 0 ? right.high : least_divisor))};
}

void symbol_table::require_at_least(const formula& which, std::int64_t least) {
  guard& allowed = tape_.guard_at(which.place);
  for (allowed.least = std::max(allowed.least, least); std::erase(allowed.excluded, allowed.least) != 0;)
    ++allowed.least;
  ranges_.resize(std::min(ranges_.size(), which.place));
}

void symbol_table::require_at_most(const formula& which, std::int64_t most) {
  guard& allowed = tape_.guard_at(which.place);
  for (allowed.most = std::min(allowed.most, most); std::erase(allowed.excluded, allowed.most) != 0;)
    --allowed.most;
  ranges_.resize(std::min(ranges_.size(), which.place));
}

void symbol_table::require_other_than(const formula& which, std::int64_t excluded) {
  const auto [low, high] = range_of(which);
  if (static_cast<double>(excluded) == low) return require_at_least(which, excluded + 1);
  if (static_cast<double>(excluded) == high) return require_at_most(which, excluded - 1);
  if (guard& allowed = tape_.guard_at(which.place); allowed.admits(excluded))
    allowed.excluded.push_back(excluded);
}

}  // namespace clinfer
