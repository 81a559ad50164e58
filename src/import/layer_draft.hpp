#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/draft.hpp"

namespace clinfer {

// Adds to a draft the nodes that one layer of a model is composed of. They all get the layer's label.
class layer_draft {
 public:
  using value = draft::value;

  layer_draft(draft& graph, std::string label) : graph_(&graph), label_(std::move(label)) {}

  value add(primitive operation, const std::vector<value>& inputs);
  value apply(activation_func function, value x);
  value apply(eltwise_mode mode, value x, value y);
  // The number takes the type of `x`.
  value apply(eltwise_mode mode, value x, double number) { return apply(mode, x, scalar(x.type, number)); }
  value where(value condition, value if_true, value if_false);
  value constant(host_tensor values) { return graph_->constant(std::move(values)); }
  value constant(const exact_constant& stored) { return graph_->constant(stored); }
  // A vector of i64.
  value constant(const std::vector<std::int64_t>& values);
  value scalar(data_types type, double number) { return constant(host_tensor::scalar(type, number)); }
  // Doubles pass for f32, and so stay doubles.
  value convert(value source, data_types type);
  // A conversion that the model asks for, which rounds doubles too.
  value cast(value source, data_types type);
  value cast_like(value source, value model);
  std::optional<host_tensor> known(value which) const { return graph_->known(which); }
  std::optional<std::vector<std::int64_t>> known_list(value which) { return graph_->known_list(which); }
  // The value of a constant of one element.
  std::optional<double> known_scalar(value which) const;
  bool may_have_spare_rows() const { return graph_->may_have_spare_rows(); }

 private:
  draft* graph_;
  std::string label_;
};

}  // namespace clinfer
