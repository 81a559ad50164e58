// The parts of a product's source that every family has.
#pragma once

#include <optional>
#include <string>

#include "kernels/expression.hpp"
#include "kernels/families/product_problem.hpp"
#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

struct product_tile {
  matrix_core core;
  int rows;
  int columns;
  int lanes;
  numbers policy = numbers::constants;  // For the columns and the features too.
};

// With the problem's sizes, types and operands.
source_builder start_product_source(const step& work, const product_problem& problem,
                                    const product_tile& tile, const device_caps& device);

// `row_axes` are needed if the rows are not in the result's order.
void add_expression(source_builder& source, const step& work, const product_problem& problem,
                    const expression_form& form = {}, const std::vector<std::size_t>& row_axes = {});

void add_loader(source_builder& source, const product_problem& problem);
// Defines HAS_TWIN, and TWIN as the pointer to those weights, or else as `args->right`.
void add_twin(source_builder& source, const step& work);
void add_window_loader(source_builder& source, const product_problem& problem);

// Defines PRODUCED_TYPE, `as_stored` and `check_produced`, by which a chain treats its producer's values as a
// store would.
void define_produced(source_builder& source, const step& work);
// Unless it is a norm of the product's one row, which a kernel for few rows can compute as it stages that.
std::optional<std::string> why_not_producer(const step& producer, const product_problem& problem);

// As PTX spells the sign of a type.
char sign_of(data_types type);
// Of a work-group.
std::optional<std::string> why_too_large(int group_size, std::int64_t local_bytes, const device_caps& device);

}  // namespace clinfer::kernels
