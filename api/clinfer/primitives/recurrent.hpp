/// @file
/// Recurrent layers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "clinfer/primitives/pointwise.hpp"

namespace clinfer {

/// The gates lie in ONNX's order: update, reset, hidden for `gru`; input, output, forget, cell for `lstm`.
enum class recurrent_cell : std::uint8_t { rnn, gru, lstm };

enum class recurrent_direction : std::uint8_t { forward, reverse, bidirectional };

enum class recurrent_result : std::uint8_t {
  sequence,     ///< (time, directions, b, hidden), with zeros beyond an item's length.
  last_hidden,  ///< (directions, b, hidden), with zeros for an item of length 0.
  last_cell,    ///< The same shape; `lstm` only.
};

/// A layer as ONNX's RNN, GRU and LSTM define it. Nodes that differ only in `result`
/// share their work. An optional input with no elements counts as absent. Inputs: data (time, b, f), weights
/// (directions, gates * hidden, f), recurrent weights (directions, gates * hidden, hidden), [bias
/// (directions, 2 * gates * hidden), [lengths (b), [initial hidden state, [initial cell state, [peepholes
/// (directions, 3 * hidden)]]]]].
struct recurrent {
  recurrent_cell cell = recurrent_cell::lstm;
  recurrent_direction direction = recurrent_direction::forward;
  recurrent_result result = recurrent_result::sequence;
  /// For each direction in turn. If empty: tanh for `rnn`; logistic, tanh for `gru`; logistic, tanh, tanh for
  /// `lstm`.
  std::vector<activation> activations{};
  std::optional<float> clip{};       ///< Bounds the magnitude of each gate before its activation.
  bool input_forget = false;         ///< Whether the forget gate is 1 minus the input gate.
  bool linear_before_reset = false;  ///< Whether the reset gate applies after the recurrent product.
  bool batch_first = false;          ///< Whether b is the first axis of the data, the states and the result.
  bool operator==(const recurrent&) const = default;
};

/// The part of `recurrent` that goes through time, with the same attributes. The result is (time + 2,
/// directions, b, hidden): the sequence, the last hidden state and the last cell state. Inputs: what the data
/// and the biases add to the gates (time, directions, b, gates * hidden), recurrent weights (directions,
/// gates * hidden, hidden), extras (directions, 3 * hidden), lengths (b), and the initial hidden and cell
/// states (directions, b, hidden).
struct recurrence {
  recurrent_cell cell = recurrent_cell::lstm;
  recurrent_direction direction = recurrent_direction::forward;
  std::vector<activation> activations{};
  std::optional<float> clip{};
  bool input_forget = false;
  bool linear_before_reset = false;
  /// Whether the extras count. They are an LSTM's peepholes, or what a GRU adds to its recurrent products.
  bool has_extras = false;
  bool operator==(const recurrence&) const = default;
};

}  // namespace clinfer
