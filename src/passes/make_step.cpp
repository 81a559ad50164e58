#include "passes/make_step.hpp"

#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "core/errors.hpp"

namespace clinfer::passes {
namespace {

class step_writer {
 public:
  step_writer(const graph& network, const operand_source& find, step& result)
      : network_(network), find_(find), step_(result) {}

  void add_head(node_id id) {
    step_.head = *network_[id].operation();
    for (std::size_t input = 0; input < network_[id].inputs.size(); ++input) {
      step_.head_inputs.push_back(find_(id, input));
    }
    terms_[id] = add({.kind = term::head_result{}, .type = network_[id].value.type});
  }

  void add_member(node_id id) {
    const node& member = network_[id];
    if (const auto* operation = member.as<take>()) {
      terms_[id] = add_lookup(id, *operation);
      return;
    }
    term computed{.kind = term::head_result{}, .type = member.value.type};
    std::visit(
        [&](const auto& operation) {
          if constexpr (std::is_assignable_v<decltype(term::kind)&, decltype(operation)>) {
            computed.kind = operation;
          } else {
            fail<internal_error>("{} is no part of an expression", member.description());
          }
        },
        *member.operation());
    for (std::size_t input = 0; input < member.inputs.size(); ++input) {
      computed.inputs.push_back(term_of(id, input));
    }
    terms_[id] = add(std::move(computed));
  }

 private:
  std::size_t add(term added) {
    step_.terms.push_back(std::move(added));
    return step_.terms.size() - 1;
  }

  std::size_t add_operand(operand added) {
    added.elements = broadcast_to(added.elements, step_.space);
    step_.operands.push_back(std::move(added));
    return step_.operands.size() - 1;
  }

  std::size_t term_of(node_id reader, std::size_t input) {
    const node_id id = network_[reader].inputs[input];
    if (const auto found = terms_.find(id); found != terms_.end()) return found->second;
    const node& source = network_[id];
    if (source.constant() != nullptr && source.constant()->count() == 1) {
      return terms_[id] = add({.kind = *source.constant(), .type = source.value.type});
    }
    return terms_[id] =
               add({.kind = term::read{add_operand(find_(reader, input))}, .type = source.value.type});
  }

  std::size_t add_lookup(node_id id, const take& operation) {
    operand data = find_(id, 0);
    std::vector<view_axis> indexed;
    std::vector<std::size_t> indices;
    for (const std::int64_t axis : operation.axes) {
      indexed.push_back(std::exchange(data.elements.axes[static_cast<std::size_t>(axis)], {}));
      indices.push_back(term_of(id, indexed.size()));
    }
    return add({term::lookup{add_operand(data), indexed}, indices, network_[id].value.type});
  }

  const graph& network_;
  const operand_source& find_;
  step& step_;
  std::map<node_id, std::size_t> terms_;
};

}  // namespace

step make_step(const graph& network, const group& fused, const operand_source& find, const operand& result) {
  step made;
  made.space = fused.space;
  made.reduced_axes = fused.reduced_axes;
  made.result = result;
  made.attention = fused.attention;
  std::set<std::string_view> seen;
  const auto add_labels = [&](node_id member) {
    for (const std::string& label : network[member].labels) {
      if (seen.insert(label).second) made.labels.push_back(label);
    }
  };
  step_writer writer(network, find, made);
  for (const node_id member : fused.members) {
    add_labels(member);
    if (member == fused.head) {
      writer.add_head(member);
    } else {
      writer.add_member(member);
    }
  }
  for (const node_id member : fused.weighting) add_labels(member);
  if (fused.attention) made.head_inputs.push_back(find(fused.weighting.back(), 1));
  return made;
}

}  // namespace clinfer::passes
