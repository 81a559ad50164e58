// Translates a graph node by node. Something unsupported does not end the walk, so that one error lists it
// all.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "import/onnx/onnx.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

const operator_row* find_operator(const node_proto& node) {
  if (!node.domain.empty()) return nullptr;
  for (const auto family : {elementwise_operators(), layer_operators(), shape_operators()}) {
    const auto row = std::ranges::find(family, node.operation, &operator_row::name);
    if (row != family.end()) return &*row;
  }
  return nullptr;
}

std::string place_of(const node_proto& node) {
  return fmt::format("node \"{}\"", label_of(node));
}

// The nodes, each after those that it reads. ONNX asks for that order, but graph editors often lose it.
std::vector<const node_proto*> in_order(const std::vector<node_proto>& nodes) {
  enum class state : std::uint8_t { waiting, open, placed };
  struct visit {
    const node_proto* node;
    state progress = state::waiting;
    std::size_t next_input = 0;
  };
  std::vector<visit> visits;
  visits.reserve(nodes.size());
  std::unordered_map<std::string_view, visit*> producers;
  for (const node_proto& node : nodes) {
    visits.push_back({&node});
    for (const std::string_view name : node.outputs) producers.emplace(name, &visits.back());
  }
  producers.erase("");

  std::vector<const node_proto*> order;
  std::vector<visit*> path;
  for (visit& start : visits) {
    if (start.progress == state::waiting) path.push_back(&start);
    while (!path.empty()) {
      visit& current = *path.back();
      current.progress = state::open;
      if (current.next_input == current.node->inputs.size()) {
        current.progress = state::placed;
        order.push_back(current.node);
        path.pop_back();
      } else if (const auto found = producers.find(current.node->inputs[current.next_input++]);
                 found != producers.end() && found->second->progress != state::placed) {
        require(found->second->progress == state::waiting, "the graph has a cycle: \"{}\" depends on itself",
                found->first);
        path.push_back(found->second);
      }
    }
  }
  return order;
}

// What a model uses and clinfer lacks, each thing once.
class refusal_list {
 public:
  void add(const std::string& what, const std::string& place) {
    ++uses_.try_emplace(what, place).first->second.count;
  }

  void throw_if_any() const {
    if (uses_.empty()) return;
    std::string message = "the model uses what clinfer does not support:";
    for (const auto& [what, use] : uses_) {
      const std::string others = use.count > 1 ? fmt::format(" and {} more", use.count - 1) : "";
      message += fmt::format("\n  {} ({}{})", what, use.first_place, others);
    }
    throw unsupported(message);
  }

 private:
  struct uses {
    explicit uses(std::string place) : first_place(std::move(place)) {}
    std::string first_place;
    std::size_t count = 0;
  };
  std::map<std::string, uses> uses_;
};

data_types declared_type(const value_proto& declaration) {
  require<unsupported>(declaration.container.empty(), "a value of the kind {}", declaration.container);
  return element_type(declaration.type);
}

input_layout declared_layout(const value_proto& declaration) {
  const data_types type = declared_type(declaration);
  if (!declaration.shape) fail<unsupported>("an input whose rank is not declared");
  require<unsupported>(declaration.shape->size() <= tensor::max_rank, "a tensor of rank {} (the limit is {})",
                       declaration.shape->size(), tensor::max_rank);
  std::vector<dimension> shape;
  for (const auto& [size, symbol] : *declaration.shape) {
    // Converters write these for any unknown size; they do not mean that two sizes are equal.
    const bool is_anonymous = symbol == "?" || symbol == "None";
    shape.push_back(size >= 0 ? dimension(size) : dimension(std::string(is_anonymous ? "" : symbol)));
  }
  return {type, std::move(shape)};
}

class translation {
 public:
  translation(std::int64_t opset, const std::optional<origin>& source) : opset_(opset), tensors_(source) {}

  topology translate(const graph_proto& graph) && {
    if (opset_ > newest_opset) {
      refusals_.add(fmt::format("opset {}", opset_), fmt::format("the newest known is {}", newest_opset));
    }
    std::unordered_set<std::string_view> constants;
    for (const tensor_proto& initializer : graph.initializers) constants.insert(initializer.name);
    for (const value_proto& input : graph.inputs) {
      if (!constants.contains(input.name)) add_input(input);
    }
    for (const tensor_proto& initializer : graph.initializers) add_initializer(initializer);
    for (const node_proto* node : in_order(graph.nodes)) add_node(*node);
    require(!graph.outputs.empty(), "the graph has no outputs");
    for (const value_proto& output : graph.outputs) check_output(output);
    refusals_.throw_if_any();

    topology result = std::move(draft_).finish();
    for (const value_proto& output : graph.outputs) result.output(std::string(output.name));
    return result;
  }

 private:
  // What a name stands for. If something unsupported went into it, it has no meaning.
  struct binding {
    std::optional<value> meaning{};
    std::string refusal_if_used{};
  };

  void define(std::string_view name, binding bound, std::string_view label = {}) {
    require(!name.empty(), "the value has no name");
    if (bound.meaning) draft_.name(*bound.meaning, std::string(name), std::string(label));
    require(scope_.emplace(name, std::move(bound)).second, "\"{}\" is defined twice", name);
  }

  std::optional<value> use(std::string_view name) {
    const auto found = scope_.find(name);
    require(found != scope_.end(), "\"{}\" is no input, initializer or output of a node", name);
    std::string& refusal = found->second.refusal_if_used;
    if (!refusal.empty()) refusals_.add(std::exchange(refusal, {}), fmt::format("value \"{}\"", name));
    return found->second.meaning;
  }

  void add_input(const value_proto& input) try {
    define(input.name, {draft_.input(declared_layout(input))});
  } catch (const unsupported& refusal) {
    refusals_.add(refusal.what(), fmt::format("input \"{}\"", input.name));
    define(input.name, {});
  } catch (const error&) {
    rethrow_in(fmt::format("input \"{}\"", input.name));
  }

  void add_initializer(const tensor_proto& initializer) try {
    define(initializer.name, {draft_.constant(tensors_.read_constant(initializer))});
  } catch (const unsupported& refusal) {
    define(initializer.name, {.refusal_if_used = refusal.what()});
  } catch (const error&) {
    rethrow_in(fmt::format("initializer \"{}\"", initializer.name));
  }

  void add_node(const node_proto& node) try {
    require(!node.operation.empty(), "it names no operator");
    std::vector<std::optional<value>> inputs;
    bool is_sound = true;
    for (const std::string_view name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : use(name));
      if (name.empty() || inputs.back()) continue;
      // A stand-in lets the translator look over the node's attributes all the same.
      inputs.back() = draft_.input({data_types::f32, std::vector<dimension>{}});
      is_sound = false;
    }

    const auto results = run_translator(node, std::move(inputs), is_sound);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index].empty()) continue;
      binding bound;
      if (results && is_sound) bound.meaning = (*results)[index];
      if (results && !(*results)[index]) {
        bound.refusal_if_used = fmt::format("output {} of {}", index + 1, node.operation);
      }
      define(node.outputs[index], std::move(bound), label_of(node));
    }
  } catch (const error&) {
    rethrow_in(fmt::format("{} \"{}\"", node.operation.empty() ? "node" : node.operation, label_of(node)));
  }

  // The node's outputs, or nothing if it is refused.
  std::optional<std::vector<std::optional<value>>> run_translator(const node_proto& node,
                                                                  std::vector<std::optional<value>> inputs,
                                                                  bool is_sound) {
    if (!check_operator(node)) return std::nullopt;
    try {
      node_context context(node, std::move(inputs), opset_, draft_, tensors_);
      find_operator(node)->translate(context);
      auto [outputs, refusals] = std::move(context).finish();
      if (refusals.empty()) return outputs;
      for (const std::string& refusal : refusals) refusals_.add(refusal, place_of(node));
    } catch (const unsupported& refusal) {
      refusals_.add(fmt::format("{} with {}", node.operation, refusal.what()), place_of(node));
    } catch (const invalid_input&) {
      if (is_sound) throw;  // Otherwise the fault may be a stand-in's.
    }
    return std::nullopt;
  }

  // Refuses an operator that has no translator, and likewise those in its subgraphs.
  bool check_operator(const node_proto& node) {
    const operator_row* row = find_operator(node);
    if (row != nullptr && opset_ >= row->oldest_opset) return true;

    const std::string domain = node.domain.empty() ? "" : fmt::format("{}.", node.domain);
    const std::string age = row == nullptr ? "" : fmt::format(" at opset {}", opset_);
    refusals_.add(fmt::format("the operator {}{}{}", domain, node.operation, age), place_of(node));
    for (const attribute_proto& attribute : node.attributes) {
      if (const auto* body = std::get_if<graph_attribute>(&attribute.value)) {
        for (const node_proto& inner : (*body)->nodes) check_operator(inner);
      }
    }
    return false;
  }

  void check_output(const value_proto& output) try {
    const std::optional<value> result = use(output.name);
    if (output.type == 0 && output.container.empty()) return;
    const data_types declared = declared_type(output);
    if (result && result->type != declared) fail("it is declared as {}, but is {}", declared, result->type);
  } catch (const unsupported& refusal) {
    refusals_.add(refusal.what(), fmt::format("output \"{}\"", output.name));
  } catch (const error&) {
    rethrow_in(fmt::format("output \"{}\"", output.name));
  }

  std::int64_t opset_;
  tensor_reader tensors_;
  draft draft_;
  refusal_list refusals_;
  std::unordered_map<std::string_view, binding> scope_;
};

}  // namespace

topology read_model(std::string_view bytes, const std::optional<origin>& source) {
  reject_foreign(bytes, "an ONNX model");
  const model_proto model = parse_model(bytes);
  if (!model.graph || !model.imports_opsets) {
    fail("the file is cut short, or is not an ONNX model: it has no {}", model.graph ? "opset" : "graph");
  }
  const bool needs_opset =
      std::ranges::any_of(model.graph->nodes, [](const node_proto& node) { return node.domain.empty(); });
  require(!needs_opset || model.opset > 0,
          "the file is cut short or damaged: it uses ONNX's operators, but has no opset for them");
  return translation(model.opset.value_or(newest_opset), source).translate(*model.graph);
}

}  // namespace clinfer::onnx
