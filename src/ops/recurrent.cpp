// Recurrent layers: one product for the data at all times, and then the recurrence.
#include "ops/recurrent.hpp"

#include <algorithm>
#include <numeric>

#include "core/checked.hpp"
#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops {

std::vector<activation> activations_of(const recurrence& operation, std::int64_t direction) {
  const activation gate{activation_func::logistic};
  const activation squash{activation_func::tanh};
  std::vector functions{squash};
  if (operation.cell == recurrent_cell::gru) functions = {gate, squash};
  if (operation.cell == recurrent_cell::lstm) functions = {gate, squash, squash};
  if (operation.activations.empty()) return functions;
  const std::int64_t needed = directions_of(operation.direction) * std::ssize(functions);
  require(std::ssize(operation.activations) == needed, "there are {} activations, but the layer needs {}",
          operation.activations.size(), needed);
  std::copy_n(operation.activations.begin() + direction * std::ssize(functions), functions.size(),
              functions.begin());
  return functions;
}

namespace rules {
namespace {

// The places of a layer's inputs.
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

recurrence recurrence_of(const recurrent& layer) {
  return {layer.cell, layer.direction,    layer.activations,
          layer.clip, layer.input_forget, layer.linear_before_reset};
}

void check_functions(const recurrence& operation) {
  for (std::int64_t direction = 0; direction < directions_of(operation.direction); ++direction) {
    for (const activation& each : activations_of(operation, direction)) {
      require(!works_across_channels(each.function) && row_of(each.function).accepts(data_types::f32) &&
                  !row_of(each.function).gives_boolean,
              "each activation must map a float to a float");
    }
  }
  require(operation.clip.value_or(1) > 0, "the clip is {}, but should be positive",
          operation.clip.value_or(1));
}

void check_attributes(const recurrent& operation, types inputs) {
  check_functions(recurrence_of(operation));
  const bool uses_cell = operation.result == recurrent_result::last_cell || is_given(inputs, initial_cell) ||
                         is_given(inputs, peepholes);
  require(operation.cell == recurrent_cell::lstm || !uses_cell,
          "only an LSTM has a cell state and peepholes");
}

// One batch item in one direction, on the host.
class reference_cell {
 public:
  reference_cell(const recurrence& operation, tensors inputs, std::int64_t direction, std::int64_t item)
      : operation_(operation),
        functions_(activations_of(operation, direction)),
        size_(inputs[1].shape()[2]),
        weights_(part_of(inputs[1], direction, gates_of(operation.cell) * size_ * size_)),
        extras_(operation.has_extras ? part_of(inputs[2], direction, 3 * size_) : std::vector<double>()),
        hidden_(part_of(inputs[4], direction * inputs[3].count() + item, size_)),
        cell_(part_of(inputs[5], direction * inputs[3].count() + item, size_)) {}

  const std::vector<double>& hidden() const { return hidden_; }
  const std::vector<double>& cell() const { return cell_; }

  // `given` has a row for each gate.
  void advance(std::span<const double> given) {
    std::vector<double> next(hidden_.size());
    if (operation_.cell == recurrent_cell::gru) {
      next = advance_gru(given);
    } else {
      for (std::int64_t unit = 0; unit < size_; ++unit)
        next[unit] = operation_.cell == recurrent_cell::lstm
                         ? advance_lstm(given, unit)
                         : gate(0, given[unit] + fed_back(0, unit, hidden_));
    }
    hidden_ = next;
  }

  static std::vector<double> part_of(const host_tensor& whole, std::int64_t index, std::int64_t count) {
    return whole.with_shape({whole.count()}).part({{index * count}, {count}}).reals();
  }

 private:
  double fed_back(std::int64_t which, std::int64_t unit, const std::vector<double>& state) const {
    return std::transform_reduce(state.begin(), state.end(),
                                 weights_.begin() + (which * size_ + unit) * size_, 0.0);
  }
  double activated(std::size_t which, double x) const {
    const auto& [function, alpha, beta] = functions_[which];
    return row_of(function).on_reals(x, alpha, beta);
  }
  double gate(std::size_t function, double x) const {
    return activated(function,
                     operation_.clip ? std::clamp<double>(x, -*operation_.clip, *operation_.clip) : x);
  }

  std::vector<double> advance_gru(std::span<const double> given) const {
    const auto past = [&](std::int64_t which, std::int64_t unit, const std::vector<double>& state) {
      return fed_back(which, unit, state) + (extras_.empty() ? 0 : extras_[which * size_ + unit]);
    };
    std::vector<double> reset(hidden_.size());
    for (std::int64_t unit = 0; unit < size_; ++unit)
      reset[unit] = gate(0, given[size_ + unit] + past(1, unit, hidden_));
    std::vector<double> after_reset = reset;
    std::ranges::transform(reset, hidden_, after_reset.begin(), std::multiplies());
    std::vector<double> next(hidden_.size());
    for (std::int64_t unit = 0; unit < size_; ++unit) {
      const double kept =
          operation_.linear_before_reset ? reset[unit] * past(2, unit, hidden_) : past(2, unit, after_reset);
      const double candidate = gate(1, given[2 * size_ + unit] + kept);
      next[unit] = candidate + gate(0, given[unit] + past(0, unit, hidden_)) * (hidden_[unit] - candidate);
    }
    return next;
  }

  double advance_lstm(std::span<const double> given, std::int64_t unit) {
    const auto sum = [&](std::int64_t which) {
      return given[which * size_ + unit] + fed_back(which, unit, hidden_);
    };
    const auto opening = [&](std::int64_t which) {
      return gate(0, sum(which) + (extras_.empty() ? 0 : extras_[which * size_ + unit] * cell_[unit]));
    };
    const double admit = opening(0);
    cell_[unit] = (operation_.input_forget ? 1 - admit : opening(2)) * cell_[unit] + admit * gate(1, sum(3));
    return opening(1) * activated(2, cell_[unit]);
  }

  const recurrence& operation_;
  std::vector<activation> functions_;
  std::int64_t size_;
  std::vector<double> weights_;
  std::vector<double> extras_;
  std::vector<double> hidden_;
  std::vector<double> cell_;
};

}  // namespace

// recurrent

value_type infer(const recurrent& operation, types inputs) {
  check_attributes(operation, inputs);
  require_floats("recurrent", inputs.first(3));
  const extents& shape = inputs[data].shape;
  require_rank("data", shape, 3);
  require_rank("recurrent weights", inputs[recurrent_weights].shape, 3);
  const extent steps = shape[operation.batch_first ? 1 : 0];
  const extent items = shape[operation.batch_first ? 0 : 1];
  const std::int64_t directions = directions_of(operation.direction);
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
  const std::vector<value_type> given = descriptions(inputs);
  const value signal = operation.batch_first ? inputs[data].then(permute{{1, 0, 2}}) : inputs[data];
  const extent steps = signal.size(0);
  const extent items = signal.size(1);
  const std::int64_t directions = directions_of(operation.direction);
  const std::int64_t rows = inputs[recurrent_weights].size(1);
  const std::int64_t hidden = inputs[recurrent_weights].size(2);

  // One product serves both directions, and takes the biases that need not wait for a reset gate.
  value gates = graph.add(
      gemm{.transpose_b = true},
      {inputs[data].to(data_types::f32), inputs[weights].reshaped({directions * rows, signal.size(2)})});
  std::optional<value> extras = is_given(given, peepholes) ? std::optional(inputs[peepholes]) : std::nullopt;
  if (is_given(given, bias)) {
    const value both = inputs[bias].to(data_types::f32);
    if (operation.cell == recurrent_cell::gru && operation.linear_before_reset)
      extras = both.sliced(1, rows, rows);
    const bool waits = extras && operation.cell == recurrent_cell::gru;
    gates = gates + (waits ? both.sliced(1, 0, rows) : both.sliced(1, 0, rows) + both.sliced(1, rows, rows))
                        .reshaped({directions * rows});
  }
  gates = gates.reshaped({gates.size(0), gates.size(1), directions, rows})
              .then(operation.batch_first ? permute{{1, 2, 0, 3}} : permute{{0, 2, 1, 3}});

  const auto with_batch_swapped = [&](value state) {
    return operation.batch_first ? state.then(permute{{1, 0, 2}}) : state;
  };
  const auto initial = [&](slot which) {
    return is_given(given, which) ? with_batch_swapped(inputs[which])
                                  : graph.filled({data_types::f32, {directions, items, hidden}}, 0);
  };
  recurrence core = recurrence_of(operation);
  core.has_extras = extras.has_value();
  const value all = graph.add(
      core, {gates, inputs[recurrent_weights],
             extras ? *extras : graph.filled({data_types::f32, {directions, 3 * hidden}}, 0),
             is_given(given, lengths) ? inputs[lengths] : graph.filled({data_types::i32, {items}}, INT32_MAX),
             initial(initial_hidden), initial(initial_cell)});

  const data_types type = inputs[data].type();
  if (operation.result == recurrent_result::sequence) {
    const value sequence = all.sliced(0, 0, steps);
    return (operation.batch_first ? sequence.then(permute{{2, 0, 1, 3}}) : sequence).to(type);
  }
  const value last = all.sliced(0, steps + (operation.result == recurrent_result::last_cell ? 1 : 0));
  return with_batch_swapped(last.reshaped({directions, items, hidden})).to(type);
}

// recurrence

value_type infer(const recurrence& operation, types inputs) {
  check_functions(operation);
  require_floats("recurrence", inputs.first(3));
  require_index_type("lengths", inputs[3].type);
  require_floats("recurrence", inputs.subspan(4));
  require_rank("gates", inputs[0].shape, 4);
  require_rank("recurrent weights", inputs[1].shape, 3);
  const extent steps = inputs[0].shape[0];
  const extent items = inputs[0].shape[2];
  const std::int64_t directions = directions_of(operation.direction);
  const std::int64_t hidden = inputs[1].shape[2];
  const std::int64_t rows = checked_product(gates_of(operation.cell), hidden);
  require_shape("gates", inputs[0].shape, {steps, directions, items, rows});
  require_shape("recurrent weights", inputs[1].shape, {directions, rows, hidden});
  require_shape("extras", inputs[2].shape, {directions, 3 * hidden});
  require_shape("lengths", inputs[3].shape, {items});
  for (const value_type& state : inputs.subspan(4))
    require_shape("initial state", state.shape, {directions, items, hidden});
  return {inputs[0].type, {steps + 2, directions, items, hidden}};
}

host_tensor evaluate(const recurrence& operation, tensors inputs, const value_type& result) {
  const tensor shape = result.shape;
  const std::int64_t steps = shape[0] - 2;
  const std::int64_t lines = shape[1] * shape[2];
  std::vector<double> output(static_cast<std::size_t>(shape.count()));
  for (std::int64_t line = 0; line < lines; ++line) {
    const std::int64_t direction = line / shape[2];
    const std::int64_t length = std::min(inputs[3].integer(line % shape[2]), steps);
    if (length <= 0) continue;
    const auto store = [&](const std::vector<double>& state, std::int64_t time) {
      std::ranges::copy(state, output.begin() + (time * lines + line) * shape[3]);
    };
    reference_cell cell(operation, inputs, direction, line % shape[2]);
    const bool reverses = direction == 1 || operation.direction == recurrent_direction::reverse;
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t time = reverses ? length - 1 - step : step;
      cell.advance(reference_cell::part_of(inputs[0], time * lines + line, inputs[0].shape()[3]));
      store(cell.hidden(), time);
    }
    store(cell.hidden(), steps);
    store(cell.cell(), steps + 1);
  }
  return host_tensor::from_reals(result.type, shape, output);
}

std::optional<value> expand(const recurrence& operation, composer& graph, values inputs) {
  if (inputs[0].size(0) != 0) return std::nullopt;
  return graph.filled(infer(operation, descriptions(inputs)), 0);
}

}  // namespace rules
}  // namespace clinfer::ops
