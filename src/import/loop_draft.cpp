#include "import/loop_draft.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "import/compositions.hpp"

namespace clinfer {
namespace {

std::string kind_of(draft::value which) {
  return fmt::format("{}{}", which.is_sequence ? "a sequence of " : "", which.type);
}

draft::value checked_condition(layer_draft& node, draft::value condition) {
  require(condition.type == data_types::boolean && !condition.is_sequence,
          "the condition is {}; expected boolean", kind_of(condition));
  return reshaped(node, condition, {1});
}

}  // namespace

loop_draft::loop_draft(layer_draft& node) : node_(&node), index_(node.graph().enter_loop(node.label())) {}

loop_draft::~loop_draft() {
  if (!closed_) node_->graph().leave_loop();
}

draft::value loop_draft::variable(value first) {
  const value added = node_->add(loop_variable{}, {first});
  variables_.push_back({added, added});
  return added;
}

void loop_draft::hand_on(value variable, value next) {
  require_same_kind(variable, next, "a variable before and after an iteration");
  variables_[place_of(variable)].next = next;
}

draft::value loop_draft::collect(value item, bool latest_first) {
  const value list = variable(empty_sequence(*node_, item.type));
  std::vector inputs{list, item};
  if (latest_first) inputs.push_back(node_->scalar(data_types::i64, 0));
  hand_on(list, node_->add(sequence_insert{}, inputs));
  return list;
}

void loop_draft::repeat_while(value first, value next) {
  // Exporters give a counted loop such a condition, which would make each iteration wait for the device.
  if (node_->known_scalar(first) == 1.0 && node_->known_scalar(next) == 1.0) return;
  condition_ = {node_->add(loop_variable{}, {checked_condition(*node_, first)}),
                checked_condition(*node_, next)};
}

void loop_draft::close(std::optional<value> count) {
  std::vector inputs{count ? *count : node_->constant(std::vector<std::int64_t>{}), index_};
  if (condition_) inputs.insert(inputs.end(), {condition_->variable, condition_->next});
  for (const carried& each : variables_) inputs.insert(inputs.end(), {each.variable, each.next});
  closed_ = node_->add(loop{condition_.has_value()}, inputs);
  node_->graph().leave_loop();
}

draft::value loop_draft::result(value variable) {
  const std::int64_t place = static_cast<std::int64_t>(place_of(variable)) + (condition_ ? 1 : 0);
  return node_->add(nth_result{place}, {*closed_});
}

std::size_t loop_draft::place_of(value variable) const {
  const auto found = std::ranges::lower_bound(variables_, variable.index, {},
                                              [](const carried& each) { return each.variable.index; });
  return static_cast<std::size_t>(found - variables_.begin());
}

void require_same_kind(draft::value one, draft::value other, std::string_view what) {
  require(one.type == other.type && one.is_sequence == other.is_sequence, "{}: one is {}, and the other {}",
          what, kind_of(one), kind_of(other));
}

draft::value chosen(layer_draft& node, draft::value condition, draft::value if_true, draft::value if_false) {
  require_same_kind(if_true, if_false, "the results of the branches");
  return node.add(branch{}, {if_true, if_false, checked_condition(node, condition)});
}

draft::value empty_sequence(layer_draft& node, data_types type) {
  draft::value list = node.add(sequence_of{}, {});
  list.type = type;
  return list;
}

}  // namespace clinfer
