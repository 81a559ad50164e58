// First finds all that is unsupported, so that one error lists it, and then translates layer by layer.
#include "import/darknet/darknet.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/errors.hpp"
#include "import/darknet/layer_context.hpp"
#include "import/elements.hpp"
#include "import/refusals.hpp"

namespace clinfer::darknet {
namespace {

// Darknet has these layers too. Any other name is a mistake.
constexpr std::string_view other_layers =
    "Gaussian_yolo contrastive rnn lstm crnn gru conv_lstm history local crop detection lrn normalization "
    "implicit implicit_add implicit_mul deconvolutional deconv logistic l2norm iseg";
// Any layer may have these. All but the first concern training.
constexpr std::string_view common_keys =
    "dontloadscales dontsave stopbackward onlyforward dont_update burnin_update train_only_bn learning_rate "
    "dynamic_minibatch clip smooth";
// These change the result unless they are 0.
constexpr std::string_view switches =
    "xnor binary bin_output coordconv sway rotate stretch stretch_sway maxpool_zero_nonmax dontload";

struct choice {
  std::string_view key;
  std::string_view words;
};

constexpr auto choices = std::to_array<choice>({
    {"weights_type", "none per_feature per_layer per_channel"},
    {"weights_normalization", "none relu avg_relu softmax"},
    {"nms_kind", "default greedynms diounms cornersnms"},
    {"coords", "4"},
});

bool lists(std::string_view words, std::string_view wanted) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (word == wanted) return true;
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

const layer_kind* kind_of(const section& keys) {
  const auto found = std::ranges::find_if(layer_kinds(), [&](const layer_kind& kind) {
    return kind.name == keys.name || (!kind.alias.empty() && kind.alias == keys.name);
  });
  return found != layer_kinds().end() ? &*found : nullptr;
}

// A key that nobody knows is refused too: it may be a slip, or mean something to a fork of Darknet.
bool is_implemented(const layer_kind& kind, std::string_view key, std::string_view text) {
  if (kind.keys == "*" || lists(common_keys, key)) return true;
  if (!lists(kind.keys, key)) return lists(switches, key) && text == "0";
  if (key == "activation") return activation_named(text).has_value();
  const auto* limited = std::ranges::find(choices, key, &choice::key);
  return limited == choices.end() || lists(limited->words, text);
}

void refuse_unsupported(std::span<const section> layers) {
  refusal_list found;
  for (const section& keys : layers) {
    const std::string place = fmt::format("line {}", keys.line);
    const layer_kind* kind = kind_of(keys);
    if (kind == nullptr) {
      require(lists(other_layers, keys.name), "{}: [{:.40}] is no layer of Darknet", place, keys.name);
      found.add(fmt::format("the layer [{}]", keys.name), place);
      continue;
    }
    for (const auto& [key, text] : keys.values) {
      if (is_implemented(*kind, key, text)) continue;
      found.add(fmt::format("[{}] with {:.40}={:.40}", kind->name, key, text), place);
    }
  }
  found.throw_if_any();
}

void check_limits(const extent& size) {
  require(std::min(size.height, size.width) >= 1 && std::max(size.height, size.width) <= max_side,
          "a tensor of {} is out of range; expected sides from 1 to {}", size.as_tensor(), max_side);
  stored_shape(size.as_tensor().sizes());
}

void add_image(network_draft& net, const section& keys, const darknet_options& options) try {
  // A network of connected layers may give only the length of its input.
  const bool is_flat = keys.has("inputs") && !keys.has("width") && !keys.has("height");
  extent size =
      is_flat ? extent{keys.integer("inputs", {}), 1, 1}
              : extent{keys.integer("channels", {}), keys.integer("height", {}), keys.integer("width", {})};
  size.height = options.height.value_or(size.height);
  size.width = options.width.value_or(size.width);
  check_limits(size);
  net.image = {net.graph.input({data_types::f32, {"batch", size.channels, size.height, size.width}}), size};
  net.graph.name(net.image->values, "image", "image");
  require(!keys.has("letterbox"), "there is no key letterbox; Darknet spells it letter_box");
  net.model.detection.letterbox = keys.flag("letter_box");
} catch (const error&) {
  rethrow_in(fmt::format("[net] at line {}", keys.line));
}

// Gives its id.
primitive_id add_layer(network_draft& net, const section& keys) try {
  const layer_kind& kind = *kind_of(keys);
  primitive_id id = fmt::format("{}_{}", kind.name, net.layers.size());
  layer_context context(net, id);
  layer added = kind.translate(context, keys);
  check_limits(added.size);
  net.graph.name(added.values, id, id);
  net.layers.push_back(std::move(added));
  return id;
} catch (const error&) {
  rethrow_in(fmt::format("layer {}, [{}] at line {}", net.layers.size(), keys.name, keys.line));
}

// The candidates of all detection layers, in one list.
primitive_id add_pooled(network_draft& net, const primitive_id& id, value head::* field) {
  std::vector<value> parts;
  parts.reserve(net.heads.size());
  for (const head& each : net.heads) parts.push_back(each.*field);
  net.graph.name(parts.size() == 1 ? parts.front() : net.graph.add(concatenation{1}, parts, id), id, id);
  return id;
}

}  // namespace

model_package read_model(std::string_view cfg, const weights_source& weights,
                         const darknet_options& options) {
  const std::vector<section> sections = parse_cfg(cfg);
  const auto layers = std::span(sections).subspan(1);
  refuse_unsupported(layers);

  network_draft net(weights);
  add_image(net, sections.front(), options);
  std::vector<primitive_id> outputs;
  for (const section& keys : layers) {
    const primitive_id id = add_layer(net, keys);
    if (keys.name != "cost" || outputs.empty()) outputs = {id};
  }
  net.weights.finish();
  if (!net.heads.empty()) {
    outputs = {add_pooled(net, "boxes", &head::boxes), add_pooled(net, "objectness", &head::objectness),
               add_pooled(net, "scores", &head::scores)};
  }
  net.model.description = std::move(net.graph).finish();
  for (primitive_id& id : outputs) net.model.description.output(std::move(id));
  return std::move(net.model);
}

}  // namespace clinfer::darknet
