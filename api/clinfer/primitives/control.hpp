/// @file
/// Branches and loops. They hold no graphs of their own: what a branch or a loop runs follows from who reads
/// what. Their values may be tensors or sequences, and may be absent.
#pragma once

#include <cstdint>

namespace clinfer {

/// One of two values, whose types and shapes may differ. What only the other one needs is not run, and its
/// shapes need not fit together. Inputs: the value if the condition holds, the value otherwise, [condition
/// (bound)].
struct branch {
  bool condition = true;
  bool operator==(const branch&) const = default;
};

/// Inside its loop, how many iterations have ended, as an i64 scalar. No inputs.
struct loop_index {
  bool operator==(const loop_index&) const = default;
};

/// Inside its loop, a value that each iteration hands to the next. Its shape may change on the way.
/// Inputs: its value in the first iteration.
struct loop_variable {
  bool operator==(const loop_variable&) const = default;
};

/// Repeats all nodes that depend on its index or its variables. Other nodes run once, when an iteration first
/// needs them. Only `nth_result` can read a loop, and its results are the last values of the variables.
/// Inputs: the most iterations (an integer, or no elements for any number), a `loop_index`, and then pairs of
/// a `loop_variable` and its next value.
struct loop {
  /// Whether the first variable is a boolean that must hold before each iteration.
  bool has_condition = false;
  bool operator==(const loop&) const = default;
};

/// One result of a node that has several. Inputs: that node.
struct nth_result {
  std::int64_t index = 0;
  bool operator==(const nth_result&) const = default;
};

/// No value, as an optional input has until it is given data. No inputs.
struct absent {
  bool operator==(const absent&) const = default;
};

/// Whether its input is not absent, as a boolean scalar. Inputs: any value.
struct is_present {
  bool operator==(const is_present&) const = default;
};

}  // namespace clinfer
