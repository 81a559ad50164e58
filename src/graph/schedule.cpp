#include "graph/schedule.hpp"

#include <utility>

namespace clinfer {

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
