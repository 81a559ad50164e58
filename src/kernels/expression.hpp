// The one generator for element-wise kernels, epilogues and the two sides of a reduction.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/indexing.hpp"

namespace clinfer::kernels {

// A step's space as its kernel walks it: two flat indices, and the axis along which packs lie.
// The tensors of each axis are the step's operands and then its result.
struct traversal {
  std::vector<joint_axis> rows;
  std::vector<joint_axis> depth;
  joint_axis columns;
  // Packs start at multiples of this, if not only at those of their length.
  std::int64_t column_step = 0;

  extent column_count() const { return columns.front().size; }
};

// The views of the step's operands and result, over its whole space.
std::vector<view> views_of(const step& work);
// Removes the last of `axes` to be a traversal's columns; an axis of size 1 if there is none.
joint_axis take_columns(std::vector<joint_axis>& axes, const step& work);
// For an anchor: packs lie along `column_axis`, and rows are all other axes in the tensor's order or in the
// one given.
traversal traverse_rows(const step& work, std::size_t column_axis, std::vector<std::size_t> row_axes = {});

// The expression's arithmetic operations, counting one for each function at each point.
double operations_of(const step& work);

struct expression_form {
  std::string_view prefix{};  // Of all names, where a kernel has several steps.
  bool stores = true;         // A producer's `finish` returns its pack instead.
  // Whether a product's sums start from the tensors that the terms first add to it, such as a bias and a
  // residual. `pack addends(fetched)` then gives their sum, which `finish` leaves out.
  bool has_addends = false;
};

// Defines the type `fetched` and two functions, apart so that a kernel can issue many loads before it stores:
//
//   fetched fetch(args, row, depth, column, count)   loads one pack of each operand
//   finish(args, fetched)                            evaluates the terms and stores the last
//
// After an anchor, `finish` also takes the anchor's pack and any twin's, and `prefetch_operands(args, row,
// column, count)` asks the cache for the operands that fill the space. With reductions it takes the totals so
// far and a stage: it returns the pack that this stage reduces, and stores only once the stage is past the
// last. In attention it returns the scores, and the kernel sees to the result.
//
// For an element-wise step on a CPU, `in_row_of(first, fetched)` takes from `first` what a whole row shares.
// The compiler can then work that out once, which it otherwise dares not, as each store might change it.
void write_expression(source_builder& source, const step& work, const traversal& walk,
                      const expression_form& form = {});

}  // namespace clinfer::kernels
