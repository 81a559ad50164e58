// Translates a graph node by node. Something unsupported does not end the walk, so that one error lists it
// all.
#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/utility.hpp"
#include "import/elements.hpp"
#include "import/onnx/functions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/onnx.hpp"
#include "import/onnx/operators.hpp"
#include "import/onnx/order.hpp"
#include "import/refusals.hpp"

namespace clinfer::onnx {
namespace {

std::vector<dimension> declared_shape(const value_proto& declaration) {
  std::vector<dimension> shape;
  for (const auto& [size, symbol] : declaration.shape.value_or(std::vector<dimension_proto>{})) {
    // Converters write these for any unknown size, so they name nothing. A sequence's tensors may differ.
    const bool is_anonymous = symbol == "?" || symbol == "None" || declaration.is_sequence;
    shape.push_back(size >= 0 ? dimension(size) : dimension(std::string(is_anonymous ? "" : symbol)));
  }
  return shape;
}

input_layout declared_layout(const value_proto& declaration) {
  const data_types type = declared_type(declaration);
  if (!declaration.shape && !declaration.is_sequence)
    fail<unsupported>("an input whose rank is not declared");
  integers sizes;
  for (const dimension_proto& axis : declaration.shape.value_or(std::vector<dimension_proto>{}))
    sizes.push_back(axis.size);
  stored_shape(sizes);
  input_layout result(type, declared_shape(declaration));
  result.is_sequence = declaration.is_sequence;
  result.is_optional = declaration.is_optional;
  return result;
}

output_layout declared_output(const value_proto& declaration) {
  output_layout result;
  if (declaration.type != 0) result.data_type = declared_type(declaration);
  if (declaration.shape && declaration.shape->size() <= tensor::max_rank)
    result.shape = declared_shape(declaration);
  return result;
}

std::string called(std::string_view kind, std::string_view name) {
  return fmt::format("{} \"{}\"", kind, name);
}

// What a name stands for. If something unsupported went into it, it has no meaning.
struct binding {
  std::optional<value> meaning{};
  std::string refusal_if_used{};
  bool is_left_out = false;  // A function's optional input.
};

using name_set = std::unordered_set<std::string_view>;
using argument_map = std::map<std::string_view, const attribute_proto*>;

// The names of the main graph, of a subgraph or of one call of a function.
struct scope {
  std::int64_t opset;
  int depth = 0;
  scope* outer = nullptr;                   // A subgraph sees the names around it.
  const argument_map* arguments = nullptr;  // Of the call that it is part of.
  std::string label_prefix{};
  std::unordered_map<std::string_view, binding> names{};

  scope inner() const {
    check_nesting(depth + 1);
    return {opset, depth + 1, nullptr, arguments, label_prefix};
  }

  binding& find(std::string_view name) {
    if (const auto found = names.find(name); found != names.end()) return found->second;
    require(outer != nullptr, "\"{}\" is no input, initializer or output of a node", name);
    return outer->find(name);
  }
};

void add_copy(tally& size, const attribute_proto& attribute) {
  std::visit(overloaded{[&](std::string_view text) { size.add_text(text.size()); },
                        [&](const std::vector<std::string_view>& texts) {
                          size.add_entries(texts.size());
                          for (const std::string_view text : texts) size.add_text(text.size());
                        },
                        [&]<class Entry>(const std::vector<Entry>& list) { size.add_entries(list.size()); },
                        [](const auto&) {}},
             attribute.value);
}

// The node with its references to a call's attributes replaced by their values, which are added to `size`.
node_proto with_arguments(node_proto node, const argument_map* arguments, tally& size) {
  for (attribute_proto& attribute : std::exchange(node.attributes, {})) {
    if (!attribute.reference.empty()) {
      if (arguments == nullptr)
        fail("the attribute {} refers to that of a function, but is in none", attribute.name);
      const auto given = arguments->find(attribute.reference);
      if (given == arguments->end()) continue;
      add_copy(size, *given->second);
      attribute = {attribute.name, given->second->value, {}};
    }
    node.attributes.push_back(std::move(attribute));
  }
  return node;
}

class translation {
 public:
  translation(const model_proto& model, const std::optional<origin>& source, const onnx_data& data)
      : functions_(model.functions), tensors_(source, data), size_(model.size) {}

  model_package translate(const graph_proto& graph, std::int64_t opset,
                          const std::vector<primitive_id>& fed) && {
    count_calls(graph);
    check_opset(opset);
    scope main{opset};
    model_package result;
    result.feedable = add_inputs(main, graph, fed);
    add_graph(main, graph, {fed.begin(), fed.end()});
    require(!graph.outputs.empty(), "the graph has no outputs");
    for (const value_proto& output : graph.outputs) check_output(main, output);
    refusals_.throw_if_any();

    result.description = std::move(draft_).finish();
    for (const value_proto& output : graph.outputs) {
      result.description.output(std::string(output.name));
      result.declared_outputs.emplace(output.name, declared_output(output));
    }
    return result;
  }

  // Gives the reason to refuse each node. What a refused one yields becomes an input.
  std::vector<std::string> review(const graph_proto& graph, std::int64_t opset) && {
    count_calls(graph);
    scope main{opset};
    for (const tensor_proto& initializer : graph.initializers) add_initializer(main, initializer);
    for (const value_proto& input : graph.inputs) main.names.emplace(input.name, any_value_of(input));
    declarations outputs;
    for (const value_proto& output : graph.outputs) outputs.emplace(output.name, &output);

    std::vector<std::string> reasons(graph.nodes.size());
    for (const node_proto* node : in_order(graph.nodes)) {
      std::string& reason = reasons[static_cast<std::size_t>(node - graph.nodes.data())];
      reason = review_node(main, *node, outputs);
      if (reason.empty()) continue;
      for (const std::string_view name : node->outputs)
        main.names[name] = outputs.contains(name) ? any_value_of(*outputs.at(name)) : binding{};
    }
    return reasons;
  }

 private:
  using declarations = std::unordered_map<std::string_view, const value_proto*>;

  // Translators know no shapes, so a scalar stands for all.
  binding any_value_of(value_proto declaration) try {
    if (declaration.type == 0 && declaration.other_kind.empty()) return {};
    declaration.shape.emplace();
    return {draft_.input(declared_layout(declaration))};
  } catch (const unsupported& refusal) {
    return {.refusal_if_used = refusal.what()};
  }

  std::string review_node(scope& main, const node_proto& node, const declarations& outputs) try {
    refusals_ = {};
    check_opset(main.opset);
    add_node(main, node);
    bool has_meaning = false;
    for (const std::string_view name : node.outputs) {
      if (outputs.contains(name)) check_output(main, *outputs.at(name));
      has_meaning |= !name.empty() && main.find(name).meaning.has_value();
    }
    const std::string lacking = refusals_.summary();
    if (!lacking.empty()) return "clinfer does not support " + lacking;
    return has_meaning ? "" : "it reads a value of a type that clinfer does not support";
  } catch (const error& fault) {
    return fault.what();
  }

  void count_calls(const graph_proto& graph) try {
    size_.add(functions_.size_of_calls(graph.nodes));
  } catch (const error&) {
    rethrow_in("once its functions are inlined");
  }

  void check_opset(std::int64_t opset) {
    if (opset <= newest_opset) return;
    refusals_.add(fmt::format("opset {}", opset), fmt::format("the newest known is {}", newest_opset));
  }

  // Only the main graph's names are unique, so only they become ids.
  void define(scope& here, std::string_view name, binding bound, std::string_view label = {}) {
    require(!name.empty(), "the value has no name");
    if (bound.meaning && here.depth == 0) draft_.name(*bound.meaning, std::string(name), label);
    require(here.names.emplace(name, std::move(bound)).second, "\"{}\" is defined twice", name);
  }

  binding use(scope& here, std::string_view name) {
    if (name.empty()) return {.is_left_out = true};
    binding& found = here.find(name);
    if (!found.refusal_if_used.empty())
      refusals_.add(std::exchange(found.refusal_if_used, {}), called("value", name));
    return found;
  }

  // It lets a translator look over a node's attributes although an input has no meaning.
  value stand_in() {
    if (!stand_in_) stand_in_ = draft_.input({data_types::f32, std::vector<dimension>{}});
    return *stand_in_;
  }

  void add_input(scope& here, const value_proto& input) try {
    define(here, input.name, {draft_.input(declared_layout(input))});
  } catch (const unsupported& refusal) {
    refusals_.add(refusal.what(), called("input", input.name));
    define(here, input.name, {});
  } catch (const error&) {
    rethrow_in(called("input", input.name));
  }

  // Gives the inputs that have an initializer. Those stay constants unless they are `fed`.
  std::vector<primitive_id> add_inputs(scope& here, const graph_proto& graph,
                                       const std::vector<primitive_id>& fed) {
    name_set constants;
    for (const tensor_proto& initializer : graph.initializers) constants.insert(initializer.name);
    const name_set wanted(fed.begin(), fed.end());
    std::vector<primitive_id> feedable;
    for (const value_proto& input : graph.inputs) {
      if (constants.contains(input.name)) feedable.emplace_back(input.name);
      if (!constants.contains(input.name) || wanted.contains(input.name)) add_input(here, input);
    }
    for (const primitive_id& name : fed) {
      require(constants.contains(name) && here.names.contains(name),
              "\"{}\" cannot be fed: it is not both an input and an initializer", name);
    }
    return feedable;
  }

  void add_initializer(scope& here, const tensor_proto& initializer) try {
    define(here, initializer.name,
           {draft_.constant(tensors_.read_constant(initializer), type_numbered(initializer.type).narrow)});
  } catch (const unsupported& refusal) {
    define(here, initializer.name, {.refusal_if_used = refusal.what()});
  } catch (const error&) {
    rethrow_in(called("initializer", initializer.name));
  }

  void add_graph(scope& here, const graph_proto& graph, const name_set& fed) {
    for (const tensor_proto& initializer : graph.initializers) {
      if (!fed.contains(initializer.name)) add_initializer(here, initializer);
    }
    for (const node_proto* node : in_order(graph.nodes)) add_node(here, *node);
  }

  void add_node(scope& here, const node_proto& written) try {
    require(!written.operation.empty(), "it names no operator");
    size_.add_text(here.label_prefix.size());
    const node_proto node = with_arguments(written, here.arguments, size_);
    const std::string label = here.label_prefix + std::string(label_of(node));
    const function_proto* function = functions_.called_by(node);
    std::vector<binding> results =
        function != nullptr ? call(here, node, *function, label) : run_translator(here, node, label);
    results.resize(node.outputs.size());
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index].empty()) define(here, node.outputs[index], std::move(results[index]), label);
    }
  } catch (const error&) {
    rethrow_in(called(written.operation.empty() ? "node" : written.operation, label_of(written)));
  }

  std::vector<binding> call(scope& here, const node_proto& node, const function_proto& function,
                            const std::string& label) {
    require(node.inputs.size() <= function.inputs.size() && node.outputs.size() <= function.outputs.size(),
            "it has {} inputs and {} outputs, but the function has {} and {}", node.inputs.size(),
            node.outputs.size(), function.inputs.size(), function.outputs.size());
    argument_map arguments;
    for (const auto* list : {&node.attributes, &function.defaults}) {
      for (const attribute_proto& attribute : *list) {
        if (std::holds_alternative<graph_attribute>(attribute.value)) {
          refusals_.add("a graph as an attribute of a function", called("node", label));
          return {};
        }
        arguments.emplace(attribute.name, &attribute);
      }
    }

    scope body = here.inner();
    body.opset = function.opset.value_or(here.opset);
    body.arguments = &arguments;
    body.label_prefix = label + "/";
    check_opset(body.opset);
    for (std::size_t index = 0; index < function.inputs.size(); ++index) {
      define(body, function.inputs[index], use(here, index < node.inputs.size() ? node.inputs[index] : ""));
    }
    for (const node_proto* inner : in_order(function.nodes)) add_node(body, *inner);

    std::vector<binding> results;
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      results.push_back(body.find(function.outputs[index]));
      require(!results.back().is_left_out, "output {} is an input that was left out", index + 1);
    }
    return results;
  }

  // Nothing if it is left out. A name without a meaning gives the stand-in, and clears `is_sound`.
  std::optional<value> read(scope& here, std::string_view name, bool& is_sound) {
    const binding found = use(here, name);
    if (found.meaning || found.is_left_out) return found.meaning;
    is_sound = false;
    return stand_in();
  }

  // Old files list a graph's initializers after its inputs.
  std::vector<value> add_subgraph(scope& here, const graph_proto& graph, const std::vector<value>& inputs,
                                  bool& is_sound) {
    require(inputs.size() <= graph.inputs.size(), "its graph has {} inputs; expected {}", graph.inputs.size(),
            inputs.size());
    scope inner = here.inner();
    inner.outer = &here;
    name_set given;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      define(inner, graph.inputs[index].name, {is_sound ? std::optional(inputs[index]) : std::nullopt});
      given.insert(graph.inputs[index].name);
    }
    name_set constants;
    for (const tensor_proto& initializer : graph.initializers) constants.insert(initializer.name);
    for (const value_proto& input : std::span(graph.inputs).subspan(inputs.size())) {
      require(constants.contains(input.name), "its graph has {} inputs; expected {}", graph.inputs.size(),
              inputs.size());
    }
    add_graph(inner, graph, given);
    std::vector<value> outputs;
    for (const value_proto& output : graph.outputs) {
      const std::optional<value> found = read(inner, output.name, is_sound);
      if (!found) fail("its graph leaves an output out");
      outputs.push_back(*found);
    }
    return outputs;
  }

  // The node's outputs, or none if it is refused.
  std::vector<binding> run_translator(scope& here, const node_proto& node, const std::string& label) {
    bool is_sound = true;
    const auto translate_subgraph = [&](const graph_proto& graph, const std::vector<value>& given) {
      return add_subgraph(here, graph, given, is_sound);
    };
    std::vector<std::optional<value>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) inputs.push_back(read(here, name, is_sound));
    const operator_row* row = checked_operator(node, here.opset, label);
    if (row == nullptr) return {};
    const std::string place = called("node", label);
    try {
      node_context context(node, std::move(inputs),
                           {here.opset, label, &draft_, &tensors_, &splits_, translate_subgraph});
      row->translate(context);
      const auto [outputs, refusals] = std::move(context).finish();
      for (const std::string& refusal : refusals) refusals_.add(refusal, place);
      if (refusals.empty()) return bindings_of(node, outputs, is_sound);
    } catch (const unsupported& refusal) {
      refusals_.add(fmt::format("{} with {}", node.operation, refusal.what()), place);
    } catch (const invalid_input&) {
      if (is_sound) throw;  // Otherwise the fault may be a stand-in's.
    }
    return {};
  }

  static std::vector<binding> bindings_of(const node_proto& node,
                                          const std::vector<std::optional<value>>& outputs, bool is_sound) {
    std::vector<binding> results(outputs.size());
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      if (is_sound) results[index].meaning = outputs[index];
      if (!outputs[index])
        results[index].refusal_if_used = fmt::format("output {} of {}", index + 1, node.operation);
    }
    return results;
  }

  // Refuses an operator that has no translator, and likewise those in its subgraphs.
  const operator_row* checked_operator(const node_proto& node, std::int64_t opset, std::string_view label) {
    const std::string name =
        fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.operation);
    const operator_row* row = find_operator(name);
    if (row != nullptr && opset >= row->oldest_opset) return row;
    if (functions_.called_by(node) != nullptr) return nullptr;

    const std::string age = row == nullptr ? "" : fmt::format(" at opset {}", opset);
    refusals_.add(fmt::format("the operator {}{}", name, age), called("node", label));
    for (const attribute_proto& attribute : node.attributes) {
      if (const auto* body = std::get_if<graph_attribute>(&attribute.value)) {
        for (const node_proto& inner : (*body)->nodes) checked_operator(inner, opset, label_of(inner));
      }
    }
    return nullptr;
  }

  void check_output(scope& here, const value_proto& output) try {
    require(!output.name.empty(), "the value has no name");
    const std::optional<value> result = use(here, output.name).meaning;
    if (result) draft_.keep(*result);
    if (output.type == 0 && output.other_kind.empty()) return;
    const data_types declared = declared_type(output);
    if (result && result->type != declared) fail("it is declared as {}, but is {}", declared, result->type);
    if (result && result->is_sequence != output.is_sequence)
      fail("it is {}declared as a sequence, but is {}", output.is_sequence ? "" : "not ",
           output.is_sequence ? "a tensor" : "one");
  } catch (const unsupported& refusal) {
    refusals_.add(refusal.what(), called("output", output.name));
  } catch (const error&) {
    rethrow_in(called("output", output.name));
  }

  function_table functions_;
  tensor_reader tensors_;
  draft draft_;
  split_table splits_;
  std::optional<value> stand_in_;
  refusal_list refusals_;
  tally size_;  // With the functions inlined.
};

model_proto parse_whole_model(std::string_view bytes) {
  reject_foreign(bytes, "an ONNX model");
  model_proto model = parse_model(bytes);
  if (!model.graph || !model.imports_opsets) {
    fail("the file is cut short, or is not an ONNX model: it has no {}", model.graph ? "opset" : "graph");
  }
  const bool needs_opset =
      std::ranges::any_of(model.graph->nodes, [](const node_proto& node) { return node.domain.empty(); });
  require(!needs_opset || model.opset > 0,
          "the file is cut short or damaged: it uses ONNX's operators, but has no opset for them");
  return model;
}

}  // namespace

model_package read_model(std::string_view bytes, const std::optional<origin>& source,
                         const load_options& options, const onnx_data& data) {
  const model_proto model = parse_whole_model(bytes);
  return translation(model, source, data)
      .translate(*model.graph, model.opset.value_or(newest_opset), options.fed);
}

std::vector<std::string> review_model(std::string_view bytes, const onnx_data& data) {
  const model_proto model = parse_whole_model(bytes);
  return translation(model, std::nullopt, data).review(*model.graph, model.opset.value_or(newest_opset));
}

}  // namespace clinfer::onnx
