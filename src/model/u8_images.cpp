#include "clinfer/u8_images.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "core/errors.hpp"
#include "core/memory_state.hpp"

namespace clinfer {
namespace {

std::optional<std::size_t> channel_axis_of(const topology::node& which) {
  const auto* input = std::get_if<input_layout>(&which.definition);
  if (input == nullptr || input->is_sequence || input->is_optional || input->shape.size() != 4 ||
      !data_type_traits::is_floating_point(input->data_type))
    return std::nullopt;
  for (const std::size_t axis : {1U, 3U}) {
    if (input->shape[axis] == 1 || input->shape[axis] == 3) return axis;
  }
  return std::nullopt;
}

std::vector<primitive_id> images_of(const topology& model, const std::vector<primitive_id>& wanted) {
  std::vector<primitive_id> images;
  for (const topology::node& each : model.get_nodes()) {
    if (channel_axis_of(each) && !model.get_states().contains(each.id)) images.push_back(each.id);
  }
  constexpr std::string_view rule = "floats with 1 or 3 channels, in NCHW or NHWC order";
  for (const primitive_id& id : wanted)
    require(std::ranges::count(images, id) != 0, "\"{}\" is no input of {}", id, rule);
  require(!images.empty(), "the model has no input of {}", rule);
  return wanted.empty() ? images : wanted;
}

std::vector<double> for_each_channel(std::string_view what, std::vector<double> given, double fallback,
                                     std::size_t channels) {
  if (given.size() <= 1) given.resize(channels, given.empty() ? fallback : given.front());
  require(given.size() == channels, "the {} has {} values; expected 1, or one for each of the {} channels",
          what, given.size(), channels);
  require(std::ranges::all_of(given, [](double number) { return std::isfinite(number); }),
          "the {} must be finite", what);
  return given;
}

// Adds the input, and gives the node that has the value of the former one.
primitive_id add_pixels(topology& result, const topology::node& image, const pixel_options& options) {
  const auto& former = std::get<input_layout>(image.definition);
  const bool has_planes = channel_axis_of(image) == 1;
  std::vector<dimension> shape = former.shape;
  if (has_planes) std::ranges::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const std::int64_t channels = shape.back().size;

  std::vector<double> factor =
      for_each_channel("deviation", options.deviation, 1, static_cast<std::size_t>(channels));
  std::vector<double> shift = for_each_channel("mean", options.mean, 0, factor.size());
  require(std::ranges::min(factor) > 0, "the deviation must be above 0");
  require(options.white > 0 && std::isfinite(options.white), "white must be finite and above 0");
  for (std::size_t channel = 0; channel < factor.size(); ++channel) {
    shift[channel] /= -factor[channel];
    factor[channel] = options.white / 255 / factor[channel];
  }

  const auto name = [&](std::string_view part) { return fmt::format("{}/pixels/{}", image.id, part); };
  const auto constant = [&](std::string_view part, const std::vector<double>& values) {
    const tensor line = has_planes ? tensor{1, channels, 1, 1} : tensor{1, 1, 1, channels};
    return result.data(name(part), to_memory(host_tensor::from_reals(data_types::f32, line, values)));
  };
  primitive_id last = result.input(image.id, {data_types::u8, shape});
  const auto apply = [&](std::string_view part, const primitive& operation,
                         std::vector<primitive_id> others = {}) {
    others.insert(others.begin(), last);
    last = result.add(name(part), operation, others, image.id);
  };
  if (options.reverses_channels) apply("reversed", crop{{-1}, {-channels - 1}, {3}, {-1}});
  if (has_planes) apply("planes", permute{{0, 3, 1, 2}});
  apply("floats", reorder{data_types::f32});
  apply("scaled", scale{}, {constant("factor", factor), constant("shift", shift)});
  if (former.data_type != data_types::f32) apply("narrowed", reorder{former.data_type});
  return last;
}

}  // namespace

topology with_u8_images(const topology& model, const pixel_options& options) {
  const std::vector<primitive_id> images = images_of(model, options.inputs);
  topology result;
  std::map<primitive_id, primitive_id> converted;
  for (const topology::node& each : model.get_nodes()) {
    if (std::ranges::count(images, each.id) != 0) {
      converted[each.id] = add_pixels(result, each, options);
    } else if (const auto* input = std::get_if<input_layout>(&each.definition)) {
      result.input(each.id, *input);
    } else if (const auto* values = std::get_if<memory>(&each.definition)) {
      result.data(each.id, *values);
    }
  }
  for (topology::node each : model.get_nodes()) {
    const auto* operation = std::get_if<primitive>(&each.definition);
    if (operation == nullptr) continue;
    for (primitive_id& input : each.inputs) input = converted.contains(input) ? converted.at(input) : input;
    result.add(each.id, *operation, each.inputs, each.label);
  }
  for (const auto& [name, id] : model.get_aliases()) result.alias(name, id);
  for (const auto& [input, next] : model.get_states())
    result.state(input, converted.contains(next) ? converted.at(next) : next);
  for (const primitive_id& id : model.get_output_ids()) {
    require(!converted.contains(id), "the image \"{}\" is also an output, whose type cannot change", id);
    result.output(id);
  }
  return result;
}

}  // namespace clinfer
