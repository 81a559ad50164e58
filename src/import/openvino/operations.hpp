// The table of operations, a part from each family's file. To add an operation, write its translator beside
// its kin and give it a row.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

namespace clinfer::openvino {

class layer_context;

inline constexpr int newest_opset = 16;

struct operation_row {
  std::string_view type;
  void (*translate)(layer_context&);
  // The opsets that brought a version of the operation. A file's opset means the newest of them that is not
  // later, so after the first that is listed none up to `newest_opset` may be left out.
  std::array<int, 5> opsets{1};
};

std::span<const operation_row> control_operations();
std::span<const operation_row> elementwise_operations();
std::span<const operation_row> layer_operations();
std::span<const operation_row> shape_operations();
std::span<const operation_row> vision_operations();

// Sorted by type. Parameter, Const, Result, ReadValue and Assign belong to the graph, and have no row.
const std::vector<operation_row>& all_operations();

}  // namespace clinfer::openvino
