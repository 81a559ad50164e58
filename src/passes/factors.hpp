#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.hpp"

namespace clinfer::passes {

struct scaling {
  std::size_t place;  // Of the input that is scaled.
  double factor;
};

// For a node that multiplies or divides an input of its own type and shape by a scalar constant.
inline std::optional<scaling> as_scaling(const graph& network, const node& product) {
  const auto* operation = product.as<eltwise>();
  if (operation == nullptr || (operation->mode != eltwise_mode::prod && operation->mode != eltwise_mode::div))
    return std::nullopt;
  const bool divides = operation->mode == eltwise_mode::div;
  for (std::size_t place = divides ? 1 : 0; place < 2; ++place) {
    const host_tensor* factor = network[product.inputs[place]].constant();
    if (factor != nullptr && factor->count() == 1 &&
        network[product.inputs[1 - place]].value == product.value)
      return scaling{1 - place, divides ? 1 / factor->real(0) : factor->real(0)};
  }
  return std::nullopt;
}

}  // namespace clinfer::passes
