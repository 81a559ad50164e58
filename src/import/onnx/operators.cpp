#include "import/onnx/operators.hpp"

#include <algorithm>

namespace clinfer::onnx {

const std::vector<operator_row>& all_operators() {
  static const std::vector<operator_row> table = [] {
    std::vector<operator_row> rows;
    for (const auto family :
         {control_operators(), elementwise_operators(), fused_attention_operators(), fused_layer_operators(),
          grouped_attention_operators(), indexing_operators(), layer_operators(), packing_operators(),
          quantized_operators(), random_operators(), sampling_operators(), sequence_operators(),
          shape_operators(), signal_operators(), statistics_operators(), transformer_operators()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    std::ranges::sort(rows, {}, &operator_row::name);
    return rows;
  }();
  return table;
}

const operator_row* find_operator(std::string_view name) {
  const auto row = std::ranges::lower_bound(all_operators(), name, {}, &operator_row::name);
  return row != all_operators().end() && row->name == name ? &*row : nullptr;
}

}  // namespace clinfer::onnx
