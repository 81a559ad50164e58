#include "import/onnx/functions.hpp"

#include "core/errors.hpp"

namespace clinfer::onnx {

function_table::function_table(const std::vector<function_proto>& functions) {
  for (const function_proto& each : functions) {
    require(by_domain_name_and_overload_.try_emplace({each.domain, each.name, each.overload}, &each).second,
            "the function {}.{} is defined twice", each.domain, each.name);
  }
}

const function_proto* function_table::called_by(const node_proto& node) const {
  const auto found = by_domain_name_and_overload_.find({node.domain, node.operation, node.overload});
  return found != by_domain_name_and_overload_.end() ? found->second : nullptr;
}

tally function_table::size_of_calls(const std::vector<node_proto>& nodes, int depth) {
  check_nesting(depth);
  tally size;
  for (const node_proto& node : nodes) {
    if (const function_proto* function = called_by(node)) size.add(inlined_size(*function, depth + 1));
    for (const attribute_proto& attribute : node.attributes) {
      const auto* body = std::get_if<graph_attribute>(&attribute.value);
      if (body != nullptr) size.add(size_of_calls((*body)->nodes, depth + 1));
    }
  }
  return size;
}

tally function_table::inlined_size(const function_proto& function, int depth) {
  if (const auto found = inlined_sizes_.find(&function); found != inlined_sizes_.end()) return found->second;
  tally size = size_of_calls(function.nodes, depth);
  size.add(function.size);
  return inlined_sizes_[&function] = size;
}

}  // namespace clinfer::onnx
