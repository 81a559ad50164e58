#include "graph/schedule.hpp"

#include <utility>

namespace clinfer {

std::vector<const operand*> step::tensors() const {
  std::vector<const operand*> all{&result};
  for (const operand& each : head_inputs) all.push_back(&each);
  for (const operand& each : operands) all.push_back(&each);
  return all;
}

step copy_step(const operand& source, const operand& destination, std::vector<std::string> labels) {
  step copy;
  copy.labels = std::move(labels);
  copy.space = destination.elements.shape();
  copy.operands = {source};
  copy.terms = {{.kind = term::read{0}, .type = source.type}};
  copy.result = destination;
  return copy;
}

}  // namespace clinfer
