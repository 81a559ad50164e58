// Signal processing: Fourier transforms, their windows, and the mel scale.
#include <array>
#include <numbers>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

void discrete_transform(node_context& node) {
  const bool has_axis_input = node.opset() >= 20;
  node.output(fourier_transform{.axis = has_axis_input ? -2 : node.integer("axis", 1),
                                .inverse = node.flag("inverse"),
                                .one_sided = node.flag("onesided")},
              node.inputs_with_gaps(1, has_axis_input ? 3 : 2));
}

void short_time_transform(node_context& node) {
  using enum eltwise_mode;
  const value given = node.input(0);
  // PyTorch leaves out the last axis of a real signal.
  const value signal = reshaped(
      node, given, {dimensions_of(node, given, 0, 2), product_of(node, dimensions_of(node, given, 2))});
  const value samples = size_along(node, signal, 1);
  const auto window = node.optional_input(2);
  value length = window ? size_along(node, *window, 0) : samples;
  if (const auto stated = node.optional_input(3)) length = as_size(node, *stated);

  // A range refuses a step of 0, but would be empty for a negative one.
  const value step = node.apply(max, as_size(node, node.input(1)), 0);
  const value end = provided_that(node, node.apply(sum, node.apply(sub, samples, length), 1),
                                  node.apply(less_equal, length, samples), "the signal must fill a frame");
  const value starts = unsqueezed(node, node.add(range{}, {joined(node, {0}), end, step}), {1});
  value frames = node.widen(node.add(gather{1}, {signal, node.apply(sum, starts, positions(node, length))}));
  if (window) frames = node.apply(prod, frames, reshaped(node, *window, {length, 1}));
  const value spectra = node.add(fourier_transform{.one_sided = node.flag("onesided", true)}, {frames});
  node.output(node.convert(spectra, given.type));
}

// The sum over k of coefficients[k] * cos(k * angle), where the angle goes once round the circle.
void output_window(node_context& node, std::initializer_list<double> coefficients) {
  using enum eltwise_mode;
  const data_types type = node.type("output_datatype", data_types::f32);
  const data_types wide = type == data_types::f64 ? type : data_types::f32;
  const value size = as_size(node, node.input(0));
  const value period = node.convert(node.flag("periodic", true) ? size : node.apply(sub, size, 1), wide);
  const value step = node.apply(div, node.scalar(wide, 2 * std::numbers::pi), period);
  const value angles = node.apply(prod, node.convert(positions(node, size), wide), step);
  value window = node.scalar(wide, *coefficients.begin());
  for (double harmonic = 1; const double coefficient : std::span(coefficients).subspan(1)) {
    const value wave = node.apply(activation_func::cos, node.apply(prod, angles, harmonic++));
    window = node.apply(sum, window, node.apply(prod, wave, coefficient));
  }
  node.output(node.convert(window, type));
}

void hann_window(node_context& node) {
  output_window(node, {0.5, -0.5});
}

void hamming_window(node_context& node) {
  if (node.opset() < 29) {
    output_window(node, {25.0 / 46, -21.0 / 46});
  } else {
    output_window(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F)});
  }
}

void blackman_window(node_context& node) {
  output_window(node, {0.42, -0.5, 0.08});
}

// The bins at which the triangles begin, peak and end. They are rounded down, so f32 would move some.
value mel_corners(node_context& node, value bands, value length) {
  using enum eltwise_mode;
  const auto precise = [&](value number) { return node.convert(number, data_types::f64); };
  // Even steps in mels are even factors in the frequency plus this.
  constexpr double knee_hertz = 700;
  const value low = node.apply(sum, precise(node.input(3)), knee_hertz);
  const value high = node.apply(sum, precise(node.input(4)), knee_hertz);
  const value count = node.apply(sum, bands, 2);
  const value fractions = node.apply(div, precise(positions(node, count)), precise(count));
  const value factors = node.apply(pow, node.apply(div, high, low), fractions);
  const value hertz = node.apply(sub, node.apply(prod, low, factors), knee_hertz);
  const value scaled = node.apply(prod, hertz, precise(node.apply(sum, length, 1)));
  return node.apply(activation_func::floor, node.apply(div, scaled, precise(node.input(2))));
}

void mel_weights(node_context& node) {
  using enum eltwise_mode;
  const data_types type = node.type("output_datatype", data_types::f32);
  const data_types wide = type == data_types::f64 ? type : data_types::f32;
  const value length = as_size(node, node.input(1));
  const value corners = node.convert(mel_corners(node, as_size(node, node.input(0)), length), wide);
  const value count = node.apply(sum, node.apply(div, length, 2), 1);
  const value bins = unsqueezed(node, node.convert(positions(node, count), wide), {1});
  const value peaks = sliced(node, corners, 0, 1, -1);
  const value feet = node.where(node.apply(less, bins, peaks), sliced(node, corners, 0, 0, -2),
                                sliced(node, corners, 0, 2, to_the_end));
  const auto distance = [&](value x, value y) {
    return node.apply(activation_func::abs, node.apply(sub, x, y));
  };
  // A side without width still has its peak.
  const value width = node.apply(max, distance(feet, peaks), 1);
  const value heights = node.apply(div, node.apply(sub, width, distance(bins, peaks)), width);
  node.output(node.convert(node.apply(activation_func::relu, heights), type));
}

constexpr auto signal_rows = std::to_array<operator_row>({
    {"BlackmanWindow", blackman_window, 17},
    {"DFT", discrete_transform, 17},
    {"HammingWindow", hamming_window, 17},
    {"HannWindow", hann_window, 17},
    {"MelWeightMatrix", mel_weights, 17},
    {"STFT", short_time_transform, 17},
});

}  // namespace

std::span<const operator_row> signal_operators() {
  return signal_rows;
}

}  // namespace clinfer::onnx
