#include "core/polynomial.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>

#include "core/checked.hpp"

namespace clinfer {
namespace {

void add_term(polynomial& terms, const monomial& variables, std::int64_t coefficient) {
  std::int64_t& total = terms[variables];
  total = checked_sum(total, coefficient);
  if (total == 0) terms.erase(variables);
}

}  // namespace

polynomial constant_polynomial(std::int64_t number) {
  return number == 0 ? polynomial{} : polynomial{{monomial{}, number}};
}

polynomial plus_multiple(polynomial left, const polynomial& right, std::int64_t factor) {
  for (const auto& [variables, coefficient] : right)
    add_term(left, variables, checked_product(coefficient, factor));
  return left;
}

polynomial times(const polynomial& left, const polynomial& right) {
  polynomial product;
  for (const auto& [first, first_coefficient] : left) {
    for (const auto& [second, second_coefficient] : right) {
      monomial both;
      std::ranges::merge(first, second, std::back_inserter(both), std::greater());
      add_term(product, both, checked_product(first_coefficient, second_coefficient));
    }
  }
  return product;
}

std::optional<polynomial> divided_exactly(polynomial dividend, const polynomial& divisor) {
  const auto& [leading, leading_coefficient] = *divisor.begin();
  polynomial quotient;
  while (!dividend.empty()) {
    const auto& [variables, coefficient] = *dividend.begin();
    if (leading_coefficient != -1 && coefficient % leading_coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(variables, leading, std::greater())) return std::nullopt;
    monomial rest;
    std::ranges::set_difference(variables, leading, std::back_inserter(rest), std::greater());
    const std::int64_t factor =
        leading_coefficient == -1 ? checked_difference(0, coefficient) : coefficient / leading_coefficient;
    add_term(quotient, rest, factor);
    dividend = plus_multiple(std::move(dividend), times({{rest, factor}}, divisor), -1);
  }
  return quotient;
}

std::int64_t take_constant(polynomial& terms) {
  const auto constant = terms.extract(monomial{});
  return constant ? constant.mapped() : 0;
}

std::int64_t content_of(const polynomial& terms) {
  std::int64_t content = 0;
  for (const auto& [variables, coefficient] : terms)
    content = coefficient == INT64_MIN ? 1 : std::gcd(content, coefficient);
  return content;
}

monomial common_variables(const polynomial& terms) {
  monomial common = terms.empty() ? monomial{} : terms.begin()->first;
  for (const auto& [variables, coefficient] : terms) {
    monomial shared;
    std::ranges::set_intersection(common, variables, std::back_inserter(shared), std::greater());
    common = std::move(shared);
  }
  return common;
}

}  // namespace clinfer
