// What the translators of layers share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "import/darknet/cfg.hpp"
#include "import/darknet/darknet.hpp"
#include "import/layer_draft.hpp"

namespace clinfer::darknet {

using value = draft::value;

constexpr std::int64_t max_side = std::int64_t{1} << 16;

// The shape of one image's part of a tensor. Only the batch is symbolic, since a .weights file cannot be cut
// into layers without the other sizes.
struct extent {
  std::int64_t channels;
  std::int64_t height;
  std::int64_t width;

  bool operator==(const extent&) const = default;
  std::int64_t count() const { return as_tensor().count(); }
  tensor as_tensor() const { return {channels, height, width}; }
};

// A .weights file has no structure of its own: each layer takes the next floats.
class weights_reader {
 public:
  explicit weights_reader(const weights_source& source);

  // Past the end of the file it only counts, and gives a scalar, so that `finish` can name the right size.
  host_tensor take(const tensor& shape);
  bool has_transposed_matrices() const { return is_transposed_; }
  // Throws unless the layers took exactly the whole file.
  void finish() const;

 private:
  weights_source source_;
  std::int64_t offset_ = 0;
  bool is_transposed_ = false;
};

struct parameters {
  tensor shape;  // Of the weights.
  value weights;
  value bias;
  std::vector<value> statistics;  // A batch norm's mean, variance and scale, if there is one.
};

struct layer {
  value values;
  extent size;
  std::optional<parameters> filters{};  // A convolution's, which later ones may share.
};

// The candidates of one detection layer.
struct head {
  value boxes;
  value objectness;
  value scores;
};

// The network so far.
struct network_draft {
  explicit network_draft(const weights_source& source) : weights(source) {}

  draft graph;
  weights_reader weights;
  std::optional<layer> image;
  std::vector<layer> layers;
  std::vector<head> heads;
  model_package model;
};

// All that a translator sees of the network, to which it adds one layer.
struct layer_context : layer_draft {
  layer_context(network_draft& so_far, std::string label)
      : layer_draft(so_far.graph, std::move(label)), whole(so_far) {}

  value stored(const tensor& shape) { return constant(whole.weights.take(shape)); }
  const layer& previous() const { return whole.layers.empty() ? *whole.image : whole.layers.back(); }
  // The layer that a key refers to, by its number or by a negative distance.
  const layer& earlier(std::string_view key, std::int64_t reference) const;

  network_draft& whole;
};

value floats(layer_draft& net, const tensor& shape, const std::vector<double>& numbers);
// x * factor + shift
value affine(layer_draft& net, value x, double factor, double shift = 0);
value slice(layer_draft& net, value x, std::int64_t axis, std::int64_t start, std::int64_t count);
layer as_layer(layer_draft& net, value x, const extent& size);

struct layer_kind {
  std::string_view name;
  std::string_view alias;
  layer (*translate)(layer_context& net, const section& keys);
  // The keys that it reads or that do not change its result, between spaces; "*" stands for all.
  std::string_view keys;
};

std::span<const layer_kind> layer_kinds();
std::optional<activation_func> activation_named(std::string_view name);

layer yolo(layer_context& net, const section& keys);
layer region(layer_context& net, const section& keys);

}  // namespace clinfer::darknet
