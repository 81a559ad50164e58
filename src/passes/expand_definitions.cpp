#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// A node that fails may lie in a branch that is not taken. So its error waits, and passes from reader to
// reader until a branch drops it or an output needs it.
class deferred_errors {
 public:
  node_id add(graph& network, node current) {
    try {
      drop_other_branch(network, current);
      if (const auto failed = first_failed(current.inputs)) return *failed;
      return expander(network, current.labels).add(*current.operation(), current.inputs);
    } catch (const invalid_input&) {
      return defer(network, current);
    } catch (const unsupported&) {
      return defer(network, current);
    }
  }

  void throw_if_needed(const graph& network) const {
    if (const auto failed = first_failed(network.outputs)) std::rethrow_exception(errors_.at(*failed));
  }

 private:
  std::optional<node_id> first_failed(std::span<const node_id> ids) const {
    std::optional<node_id> first;
    for (const node_id id : ids) {
      if (errors_.contains(id)) first = std::min(id, first.value_or(id));
    }
    return first;
  }

  void drop_other_branch(graph& network, node& current) const {
    if (current.as<branch>() == nullptr || current.inputs.size() < 2) return;
    std::vector<host_tensor> condition;
    for (const node_id input : std::span(current.inputs).subspan(2)) {
      const auto values = errors_.contains(input) ? std::nullopt : expander(network, {}).fixed_value(input);
      if (!values) {
        current.inputs[0] = current.inputs[1] = input;  // The fault is the condition's.
        return;
      }
      condition.push_back(*values);
    }
    const bool holds = std::get<branch>(ops::bind(*current.operation(), condition)).condition;
    current.inputs[holds ? 1 : 0] = current.inputs[holds ? 0 : 1];
  }

  // Call it inside a handler. It returns a stand-in for the node.
  node_id defer(graph& network, const node& failed) try {
    rethrow_in(failed.description());
  } catch (const error&) {
    const node_id stand_in = network.add_constant(host_tensor(data_types::f32, {}));
    errors_[stand_in] = std::current_exception();
    return stand_in;
  }

  std::map<node_id, std::exception_ptr> errors_;
};

value_type resolved(value_type value, symbol_table& symbols) {
  for (std::size_t axis = 0; axis < value.shape.rank(); ++axis)
    value.shape[axis] = symbols.resolved(value.shape[axis]);
  for (extent& element : value.elements) element = symbols.resolved(element);
  return value;
}

graph expand_all(const graph& network, std::span<const plan_input> inputs, symbol_table* symbols) {
  deferred_errors errors;
  graph expanded = rewrite(network, [&](graph& result, node current, node_id) {
    if (current.operation() != nullptr) return errors.add(result, std::move(current));
    if (const auto* input = std::get_if<input_node>(&current.kind)) {
      const plan_input& given = inputs[input->index];
      current.value = given.varying ? resolved(*given.varying, *symbols)
                                    : value_type{given.description.data_type, given.description.size};
      if (!current.value.elements.empty())
        return expander(result, current.labels).table({current.value.elements}, current.value);
      if (given.values) return result.add_constant(*given.values, std::move(current.labels));
    }
    return result.add(std::move(current));
  });
  errors.throw_if_needed(expanded);
  return expanded;
}

}  // namespace

// Each symbolic axis starts with a symbol of its own, and the nodes then demand that some agree. Knowing
// that, a further round gives equal sizes equal formulas.
graph expand_definitions(const graph& network, std::span<const plan_input> inputs, symbol_table* symbols) {
  graph expanded = expand_all(network, inputs, symbols);
  while (symbols != nullptr && symbols->solve()) expanded = expand_all(network, inputs, symbols);
  return expanded;
}

}  // namespace clinfer::passes
