#include "ops/composer.hpp"

#include <numeric>

namespace clinfer::ops {
namespace {

template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, const std::vector<builder::value>& places) {
  std::vector<Item> picked;
  picked.reserve(places.size());
  for (const builder::value place : places) picked.push_back(items[place]);
  return picked;
}

class shape_builder final : public builder {
 public:
  explicit shape_builder(std::span<const value_type> inputs) : types_(inputs.begin(), inputs.end()) {}

  value add(const primitive& operation, const std::vector<value>& inputs) override {
    return append(infer(operation, pick(types_, inputs)));
  }
  value constant(const host_tensor& values) override { return append(values.description()); }
  value_type type_of(value which) const override { return types_[which]; }
  std::optional<host_tensor> known(value /*which*/) const override { return std::nullopt; }

 private:
  value append(const value_type& type) {
    types_.push_back(type);
    return types_.size() - 1;
  }

  std::vector<value_type> types_;
};

class host_builder final : public builder {
 public:
  explicit host_builder(std::span<const host_tensor> inputs) : tensors_(inputs.begin(), inputs.end()) {}

  value add(const primitive& operation, const std::vector<value>& inputs) override {
    return constant(evaluate(operation, pick(tensors_, inputs)));
  }
  value constant(const host_tensor& values) override {
    tensors_.push_back(values);
    return tensors_.size() - 1;
  }
  value_type type_of(value which) const override { return tensors_[which].description(); }
  std::optional<host_tensor> known(value which) const override { return tensors_[which]; }
  const host_tensor& at(value which) const { return tensors_[which]; }

 private:
  std::vector<host_tensor> tensors_;
};

// The inputs are the builder's first values.
builder::value follow(const definition& steps, builder& graph, std::size_t input_count) {
  std::vector<builder::value> inputs(input_count);
  std::iota(inputs.begin(), inputs.end(), 0);
  composer writer(graph);
  return steps(writer, inputs);
}

}  // namespace

std::vector<value_type> composer::descriptions(std::span<const value> inputs) const {
  std::vector<value_type> types;
  types.reserve(inputs.size());
  for (const value input : inputs) types.push_back(graph_->type_of(input));
  return types;
}

composer::value composer::filled(const value_type& result, double number) {
  return add(broadcast{result.shape.sizes()}, {scalar(result.type, number)});
}

composer::value composer::converted(value x, data_types target) {
  return type(x) == target ? x : add(reorder{target}, {x});
}

composer::value composer::reshaped(value x, const tensor& target) {
  return shape(x) == target ? x : add(reshape{.dimensions = target.sizes(), .zero_copies = false}, {x});
}

composer::value composer::scaled(value x, float factor) {
  return factor == 1 ? x : apply(eltwise_mode::prod, x, scalar(data_types::f32, factor));
}

composer::value composer::along_features(value x, std::size_t rank) {
  tensor column = tensor::filled(rank - 1, 1);
  column[0] = shape(x)[0];
  return reshaped(x, column);
}

value_type infer_by(const definition& steps, std::span<const value_type> inputs) {
  shape_builder graph(inputs);
  return graph.type_of(follow(steps, graph, inputs.size()));
}

host_tensor evaluate_by(const definition& steps, std::span<const host_tensor> inputs) {
  host_builder graph(inputs);
  return graph.at(follow(steps, graph, inputs.size()));
}

}  // namespace clinfer::ops
