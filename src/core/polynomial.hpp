// Polynomials with integer coefficients, in a normal form. Their variables are numbered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace clinfer {

// The variables of a product, the highest first. Empty for the constant term.
using monomial = std::vector<std::size_t>;

struct by_falling_degree {
  bool operator()(const monomial& left, const monomial& right) const {
    return left.size() != right.size() ? left.size() > right.size() : left > right;
  }
};

// No coefficient is 0.
using polynomial = std::map<monomial, std::int64_t, by_falling_degree>;

polynomial constant_polynomial(std::int64_t number);
// left + factor * right
polynomial plus_multiple(polynomial left, const polynomial& right, std::int64_t factor);
polynomial times(const polynomial& left, const polynomial& right);
// Nothing if there would be a remainder.
std::optional<polynomial> divided_exactly(polynomial dividend, const polynomial& divisor);

// Removes the constant term, and gives it.
std::int64_t take_constant(polynomial& terms);
// The greatest common divisor of the coefficients.
std::int64_t content_of(const polynomial& terms);
// The variables that all terms have.
monomial common_variables(const polynomial& terms);

}  // namespace clinfer
