#include "import/layer_draft.hpp"

#include "core/errors.hpp"

namespace clinfer {

draft::value layer_draft::add(primitive operation, const std::vector<value>& inputs) {
  return graph_->add(std::move(operation), inputs, label_);
}

draft::value layer_draft::apply(activation_func function, value x) {
  return add(activation{function}, {x});
}

draft::value layer_draft::apply(eltwise_mode mode, value x, value y) {
  return add(eltwise{mode}, {x, y});
}

draft::value layer_draft::where(value condition, value if_true, value if_false) {
  return add(select{}, {condition, if_true, if_false});
}

draft::value layer_draft::constant(const std::vector<std::int64_t>& values) {
  return constant(host_tensor::from_integers(data_types::i64, {std::ssize(values)}, values));
}

draft::value layer_draft::convert(value source, data_types type) {
  if (source.type == type) return source;
  // Exporters cast the scalars that translators need to know. Weights are left to the compiler.
  if (const auto values = known(source); values && values->count() == 1 && !source.is_double) {
    return constant(values->converted(type));
  }
  return add(reorder{.data_type = type}, {source});
}

draft::value layer_draft::cast(value source, data_types type) {
  return {convert(source, type).index, type};
}

draft::value layer_draft::cast_like(value source, value model) {
  require<unsupported>(source.is_double || !model.is_double, "a result of double precision");
  return model.is_double ? source : cast(source, model.type);
}

std::optional<double> layer_draft::known_scalar(value which) const {
  const auto values = known(which);
  return values && values->count() == 1 ? std::optional(values->real(0)) : std::nullopt;
}

}  // namespace clinfer
