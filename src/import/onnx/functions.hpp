#pragma once

#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "import/onnx/proto.hpp"

namespace clinfer::onnx {

// The functions that a model defines. It refers to them.
class function_table {
 public:
  explicit function_table(const std::vector<function_proto>& functions);

  // Null if the node is no call.
  const function_proto* called_by(const node_proto& node) const;
  // What inlining adds to these nodes. Functions that call each other twice make a small file stand for an
  // endless graph, so it is found without inlining them.
  tally size_of_calls(const std::vector<node_proto>& nodes, int depth = 0);

 private:
  tally inlined_size(const function_proto& function, int depth);

  std::map<std::array<std::string_view, 3>, const function_proto*> by_domain_name_and_overload_;
  std::map<const function_proto*, tally> inlined_sizes_;
};

}  // namespace clinfer::onnx
