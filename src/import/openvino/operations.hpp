// The table of operations, a part from each family's file. To add an operation, write its translator beside
// its kin and give it a row.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

namespace clinfer::openvino {

class layer_context;

struct operation_row {
  std::string_view type;
  void (*translate)(layer_context&);
  // A file names the opset that gave an operation its meaning. Any that is not listed is refused.
  std::array<int, 4> opsets{1};
};

std::span<const operation_row> elementwise_operations();
std::span<const operation_row> layer_operations();
std::span<const operation_row> shape_operations();
std::span<const operation_row> vision_operations();

// Sorted by type. Parameter, Const and Result belong to the graph, and have no row.
const std::vector<operation_row>& all_operations();

}  // namespace clinfer::openvino
