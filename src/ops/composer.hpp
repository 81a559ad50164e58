// Writing definitions, and running them without a graph.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ops/ops.hpp"

namespace clinfer::ops {

// A builder, with shorthands for the steps that definitions share.
class composer {
 public:
  using value = builder::value;

  explicit composer(builder& graph) : graph_(&graph) {}

  data_types type(value which) const { return graph_->type_of(which).type; }
  tensor shape(value which) const { return graph_->type_of(which).shape; }
  std::vector<value_type> descriptions(std::span<const value> inputs) const;
  std::optional<host_tensor> known(value which) const { return graph_->known(which); }

  value constant(const host_tensor& values) { return graph_->constant(values); }
  value scalar(data_types element_type, double number) {
    return constant(host_tensor::scalar(element_type, number));
  }
  value filled(const value_type& result, double number);

  value add(const primitive& operation, const std::vector<value>& inputs) {
    return graph_->add(operation, inputs);
  }
  value apply(activation_func function, value x) { return add(activation{function}, {x}); }
  value apply(eltwise_mode mode, value x, value y) { return add(eltwise{mode}, {x, y}); }

  // These add nothing where they would change nothing.
  value converted(value x, data_types target);
  value reshaped(value x, const tensor& target);
  value scaled(value x, float factor);
  // A vector, shaped to broadcast along the feature axis of a tensor of this rank.
  value along_features(value x, std::size_t rank);

 private:
  builder* graph_;
};

using definition = std::function<builder::value(composer&, std::span<const builder::value>)>;

// What `infer` and `evaluate` give for the last step of a definition.
value_type infer_by(const definition& steps, std::span<const value_type> inputs);
host_tensor evaluate_by(const definition& steps, std::span<const host_tensor> inputs);

}  // namespace clinfer::ops
