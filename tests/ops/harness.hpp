// Small tensors, and checks that hold a primitive's reference and its definition to the same answer.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "clinfer/error.hpp"
#include "ops/ops.hpp"

namespace clinfer::ops {

using enum data_types;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

host_tensor of(data_types type, const tensor& shape, const std::vector<double>& values);
host_tensor floats(const tensor& shape, const std::vector<double>& values);
// A vector of i64, exact beyond the range of a double's digits.
host_tensor longs(const std::vector<std::int64_t>& values);
host_tensor booleans(const std::vector<double>& values);
// 1, 2, 3 and so on.
host_tensor counting(const tensor& shape, data_types type = f32);
// sin(1.7 * place + phase): numbers without a pattern that another program can make too.
host_tensor wave(const tensor& shape, double phase = 0);

// The tolerance for values that another program computed in f32 and printed to six decimals.
inline constexpr double printed = 3e-6;

// Floats may differ by `tolerance` times the larger of the expected value and 1; NaN matches NaN.
testing::AssertionResult same(const host_tensor& actual, const host_tensor& expected,
                              double tolerance = 1e-6);

struct expansion {
  host_tensor result;
  std::string steps;  // The core primitives that constants do not fold away, as in "reshape gemm sum".
};

// Expands down to the core, checks what ops.hpp promises of it, and evaluates that.
// The first `unknown` inputs arrive at run time; the others are constants.
expansion expand_fully(const primitive& operation, const std::vector<host_tensor>& inputs,
                       std::size_t unknown = SIZE_MAX);

// Whether both the reference and the definition give `expected`.
testing::AssertionResult gives(const primitive& operation, const std::vector<host_tensor>& inputs,
                               const host_tensor& expected, double tolerance = 1e-6);

template <class Error = invalid_input>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

// For `EXPECT_THAT(inferring(...), throws(...))`.
inline auto inferring(const primitive& operation, const std::vector<value_type>& inputs) {
  return [=] { infer(operation, inputs); };
}

}  // namespace clinfer::ops
