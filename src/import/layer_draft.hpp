#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/draft.hpp"

namespace clinfer {

inline model_type model_type_of(draft::value which) {
  return which.narrow != nullptr ? model_type(*which.narrow) : model_type(which.type);
}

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
  value constant(host_tensor values, const narrow_type* narrow = nullptr) {
    return graph_->constant(std::move(values), narrow);
  }
  // A vector of i64.
  value constant(const std::vector<std::int64_t>& values);
  value scalar(data_types type, double number) { return constant(host_tensor::scalar(type, number)); }
  value convert(value source, data_types type);
  // As f32, to compute safely. f64 stays.
  value widen(value source);
  // A conversion that the model asks for. Past the range of a narrow float, it gives the nearest end if it
  // `saturates`, and else an infinity or NaN.
  value cast(value source, model_type type, bool saturates = true);
  std::optional<host_tensor> known(value which) const { return graph_->known(which); }
  std::optional<std::vector<std::int64_t>> known_list(value which) { return graph_->known_list(which); }
  std::vector<value> operands_of(value which, const primitive& operation) const {
    return graph_->operands_of(which, operation);
  }
  // The value of a constant of one element.
  std::optional<double> known_scalar(value which) const;

  draft& graph() const { return *graph_; }
  const std::string& label() const { return label_; }

 private:
  draft* graph_;
  std::string label_;
};

}  // namespace clinfer
