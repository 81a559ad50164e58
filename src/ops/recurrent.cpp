// Recurrent layers, unrolled over time.
#include <algorithm>

#include "core/checked.hpp"
#include "core/limits.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// The places of the inputs.
enum slot : std::uint8_t {
  data,
  weights,
  recurrent_weights,
  bias,
  lengths,
  initial_hidden,
  initial_cell,
  peepholes
};

bool is_given(types inputs, slot which) {
  return which < inputs.size() && inputs[which].shape.count() != 0;
}

std::int64_t gates_of(recurrent_cell cell) {
  return cell == recurrent_cell::lstm ? 4 : cell == recurrent_cell::gru ? 3 : 1;
}

std::int64_t directions_of(const recurrent& operation) {
  return operation.direction == recurrent_direction::bidirectional ? 2 : 1;
}

std::vector<activation> default_activations(recurrent_cell cell) {
  const activation gate{activation_func::logistic};
  const activation squash{activation_func::tanh};
  if (cell == recurrent_cell::lstm) return {gate, squash, squash};
  if (cell == recurrent_cell::gru) return {gate, squash};
  return {squash};
}

// Both are (b, hidden).
struct state {
  value hidden;
  value cell;
};

// One direction of a layer, in f32.
class unroller {
 public:
  unroller(const recurrent& operation, values inputs, std::int64_t direction)
      : operation_(operation),
        inputs_(inputs),
        direction_(direction),
        hidden_size_(inputs[recurrent_weights].size(2)),
        steps_(inputs[data].size(operation.batch_first ? 1 : 0)),
        batch_(inputs[data].size(operation.batch_first ? 0 : 1)),
        activations_(default_activations(operation.cell)) {
    if (!operation.activations.empty()) {
      std::copy_n(operation.activations.begin() + direction * std::ssize(activations_), activations_.size(),
                  activations_.begin());
    }
    // The hidden gate of a GRU has a product of its own unless the reset gate comes after it.
    const bool is_split = operation.cell == recurrent_cell::gru && !operation.linear_before_reset;
    const value all = own(recurrent_weights).then(permute{});
    feedback_ = is_split ? std::vector{gates(all, 0, 2), gates(all, 2)} : std::vector{all};
  }

  // (time, 1, b, hidden) or (1, b, hidden), with b first if the layer says so.
  value result() const {
    const value projected = project();
    state current{initial(initial_hidden), initial(initial_cell)};
    const bool reverses = direction_ == 1 || operation_.direction == recurrent_direction::reverse;
    std::vector<value> outputs;
    for (std::int64_t step = 0; step < steps_; ++step) {
      const std::int64_t time = reverses ? steps_ - 1 - step : step;
      state next =
          advance(projected.sliced(time_axis(), time).reshaped({batch_, projected.size(2)}), current);
      value output = next.hidden;
      if (has(lengths)) {
        const value is_active = inputs_[lengths].reshaped({batch_, 1}) > time;
        output = where(is_active, output, 0);
        next = {where(is_active, next.hidden, current.hidden), where(is_active, next.cell, current.cell)};
      }
      outputs.push_back(output.reshaped(
          joined({operation_.batch_first ? extents{batch_, 1, 1} : extents{1, 1, batch_}, {hidden_size_}})));
      current = next;
    }
    if (operation_.result == recurrent_result::sequence) {
      if (reverses) std::ranges::reverse(outputs);
      return graph().add(concatenation{time_axis()}, outputs);
    }
    value last = operation_.result == recurrent_result::last_cell ? current.cell : current.hidden;
    if (steps_ == 0) last = graph().filled(last.description(), 0);
    if (has(lengths)) last = where(inputs_[lengths].reshaped({batch_, 1}) > 0, last, 0);
    return last.then(unsqueeze{{time_axis()}});
  }

 private:
  composer graph() const { return inputs_[data].graph(); }
  // In a state, the directions lie there.
  std::int64_t time_axis() const { return operation_.batch_first ? 1 : 0; }
  bool has(slot which) const { return is_given(descriptions(inputs_), which); }
  value own(slot which, std::int64_t axis = 0) const {
    return inputs_[which].sliced(axis, direction_).then(squeeze{{axis}});
  }
  value gates(value all, std::int64_t first, std::int64_t count = 1) const {
    return all.sliced(-1, first * hidden_size_, count * hidden_size_);
  }
  value times(value x, value matrix) const { return graph().add(gemm{}, {x, matrix}); }

  value initial(slot which) const {
    if (has(which)) return own(which, time_axis()).to(data_types::f32);
    return graph().filled({data_types::f32, {batch_, hidden_size_}}, 0);
  }

  bool resets_bias() const {
    return operation_.cell == recurrent_cell::gru && operation_.linear_before_reset;
  }

  // The input's share of every gate at all times, with the biases that need not wait.
  value project() const {
    const value product =
        graph().add(gemm{.transpose_b = true}, {inputs_[data].to(data_types::f32), own(weights)});
    if (!has(bias)) return product;
    const std::int64_t count = gates_of(operation_.cell);
    const value both = own(bias).to(data_types::f32);
    const value input_bias = gates(both, 0, count);
    return product + (resets_bias() ? input_bias : input_bias + gates(both, count, count));
  }

  value activated(value gate, std::size_t function) const {
    if (operation_.clip)
      gate = gate.then(activation{activation_func::clamp, -*operation_.clip, *operation_.clip});
    return gate.then(activations_[function]);
  }

  state advance(value input, const state& before) const {
    const value fed_back = times(before.hidden, feedback_[0]);
    if (operation_.cell == recurrent_cell::lstm) return advance_lstm(input + fed_back, before.cell);
    if (operation_.cell == recurrent_cell::gru)
      return {advance_gru(input, fed_back, before.hidden), before.cell};
    return {activated(input + fed_back, 0), before.cell};
  }

  value advance_gru(value input, value fed_back, value hidden) const {
    if (resets_bias() && has(bias)) fed_back = fed_back + gates(own(bias), 3, 3);
    const value update = activated(gates(input, 0) + gates(fed_back, 0), 0);
    const value reset = activated(gates(input, 1) + gates(fed_back, 1), 0);
    const value past = resets_bias() ? reset * gates(fed_back, 2) : times(reset * hidden, feedback_[1]);
    const value candidate = activated(gates(input, 2) + past, 1);
    return candidate + update * (hidden - candidate);
  }

  state advance_lstm(value sums, value cell) const {
    const auto gate = [&](std::int64_t index, value seen) {
      return activated(
          has(peepholes) ? gates(sums, index) + gates(own(peepholes), index) * seen : gates(sums, index), 0);
    };
    const value admit = gate(0, cell);
    const value kept = (operation_.input_forget ? 1 - admit : gate(2, cell)) * cell;
    const value next = kept + admit * activated(gates(sums, 3), 1);
    const value squashed = next.then(activations_[2]);
    return {gate(1, next) * squashed, next};
  }

  const recurrent& operation_;
  values inputs_;
  std::int64_t direction_;
  std::int64_t hidden_size_;
  std::int64_t steps_;
  extent batch_;
  std::vector<activation> activations_;
  std::vector<value> feedback_;  // The recurrent weights, transposed.
};

void check_attributes(const recurrent& operation, types inputs) {
  const std::int64_t functions = directions_of(operation) * std::ssize(default_activations(operation.cell));
  require(operation.activations.empty() || std::ssize(operation.activations) == functions,
          "there are {} activations, but the layer needs {}", operation.activations.size(), functions);
  require(operation.clip.value_or(1) > 0, "the clip is {}, but should be positive",
          operation.clip.value_or(1));
  const bool uses_cell = operation.result == recurrent_result::last_cell || is_given(inputs, initial_cell) ||
                         is_given(inputs, peepholes);
  require(operation.cell == recurrent_cell::lstm || !uses_cell,
          "only an LSTM has a cell state and peepholes");
}

}  // namespace

value_type infer(const recurrent& operation, types inputs) {
  check_attributes(operation, inputs);
  require_floats("recurrent", inputs.first(3));
  const extents& shape = inputs[data].shape;
  require_rank("data", shape, 3);
  require_rank("recurrent weights", inputs[recurrent_weights].shape, 3);
  const std::int64_t steps = shape[operation.batch_first ? 1 : 0];
  require<unsupported>(steps <= limits::most_time_steps, "it has {} time steps, but at most {} are unrolled",
                       steps, limits::most_time_steps);
  const extent items = shape[operation.batch_first ? 0 : 1];
  const std::int64_t directions = directions_of(operation);
  const std::int64_t hidden = inputs[recurrent_weights].shape[2];
  const std::int64_t rows = checked_product(gates_of(operation.cell), hidden);
  const extents states =
      operation.batch_first ? extents{items, directions, hidden} : extents{directions, items, hidden};

  require_shape("weights", inputs[weights].shape, {directions, rows, shape[2]});
  require_shape("recurrent weights", inputs[recurrent_weights].shape, {directions, rows, hidden});
  const auto check = [&](slot which, std::string_view name, const extents& expected) {
    if (!is_given(inputs, which)) return;
    require_shape(name, inputs[which].shape, expected);
    if (which == lengths) {
      require_index_type(name, inputs[which].type);
    } else {
      require_floats("recurrent", inputs.subspan(which, 1));
    }
  };
  check(bias, "bias", {directions, 2 * rows});
  check(lengths, "lengths", {items});
  check(initial_hidden, "initial hidden state", states);
  check(initial_cell, "initial cell state", states);
  check(peepholes, "peepholes", {directions, 3 * hidden});

  if (operation.result != recurrent_result::sequence) return {inputs[data].type, states};
  return {inputs[data].type, operation.batch_first ? extents{items, steps, directions, hidden}
                                                   : extents{steps, directions, items, hidden}};
}

value expand(const recurrent& operation, composer& graph, values inputs) {
  std::vector<value> parts;
  parts.reserve(static_cast<std::size_t>(directions_of(operation)));
  for (std::int64_t direction = 0; direction < directions_of(operation); ++direction) {
    parts.push_back(unroller(operation, inputs, direction).result());
  }
  return graph.add(concatenation{operation.batch_first ? -2 : -3}, parts).to(inputs[data].type());
}

}  // namespace clinfer::ops::rules
