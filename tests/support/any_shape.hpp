// Runs a test case with symbolic axes, at other shapes than it was written for.
#pragma once

#include <cstdint>
#include <span>

#include "support/harness.hpp"

namespace clinfer::test {

// Changes each size of the inputs in turn, alike wherever it occurs, and undoes what the reference refuses.
// The elements repeat, so indices stay in range as an axis grows.
test_case resized(const test_case& original, const std::function<std::int64_t(std::int64_t)>& new_size);

// One network runs the cases in turn, which must differ only in their inputs' shapes. Each result must be
// close to the reference. With `prepares`, the last must keep its bits once its sizes are baked in.
testing::AssertionResult runs_right_in_turn(std::span<const test_case> cases, const variant& way,
                                            const tolerance& allowed, bool prepares);

// At its own shapes and at two larger ones.
testing::AssertionResult runs_right_at_any_shape(const test_case& original, const variant& way,
                                                 const tolerance& allowed);

}  // namespace clinfer::test
