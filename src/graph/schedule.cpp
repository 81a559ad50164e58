#include "graph/schedule.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

namespace clinfer {
namespace {

// A code bears its share of the scales.
double bytes_of_element(const operand& tensor) {
  if (!tensor.encoding) return static_cast<double>(data_type_traits::size_of(tensor.type));
  return static_cast<double>(tensor.encoding->row_bytes * tensor.encoding->bits) /
         static_cast<double>(tensor.encoding->scales_start * 8);
}

}  // namespace

std::vector<const step*> step::parts() const {
  std::vector<const step*> all{this};
  for (const step& each : siblings) all.push_back(&each);
  return all;
}

bool step::has_doubles() const {
  return std::ranges::count(terms, data_types::f64, &term::type) != 0 ||
         std::ranges::count(operands, data_types::f64, &operand::type) != 0;
}

step step::without_producer() const {
  step alone = *this;
  alone.producer = nullptr;
  return alone;
}

bool step::varies() const {
  const auto looks_up_varying = [](const term& each) {
    const auto* lookup = std::get_if<term::lookup>(&each.kind);
    return lookup != nullptr && clinfer::varies(view{0, lookup->indexed});
  };
  return space.varies() || std::ranges::any_of(terms, looks_up_varying) ||
         (displaced && clinfer::varies(view{0, {displaced->axis}})) ||
         std::ranges::any_of(siblings, &step::varies) ||
         std::ranges::any_of(tensors(), [](const operand* each) { return clinfer::varies(each->elements); });
}

std::vector<const operand*> step::tensors() const {
  std::vector<const operand*> all{&result};
  if (producer) {
    all = producer->tensors();
    all.front() = &result;
  }
  for (const operand& each : std::span(anchor_inputs).subspan(producer ? 1 : 0)) all.push_back(&each);
  if (twin_weights) all.push_back(&*twin_weights);
  for (const operand& each : operands) all.push_back(&each);
  for (const step& each : siblings) std::ranges::copy(each.tensors(), std::back_inserter(all));
  return all;
}

double step::bytes_moved() const {
  double bytes = 0;
  for (const operand* tensor : tensors())
    bytes += static_cast<double>(distinct_elements(at_example(tensor->elements))) * bytes_of_element(*tensor);
  return bytes;
}

const operand* step::main_input() const {
  if (anchor) return anchor_inputs.empty() ? nullptr : &anchor_inputs.front();
  const auto largest = std::ranges::max_element(
      operands, {}, [](const operand& each) { return rough_elements(each.elements); });
  return largest == operands.end() ? nullptr : &*largest;
}

void alternate_directions(schedule& work) {
  for (step& each : work.steps) {
    const operand* input = (each.producer ? *each.producer : each).main_input();
    each.runs_backwards =
        input != nullptr && !input->writers.empty() && !work.steps[input->writers.back()].runs_backwards;
  }
}

void renumber_writers(step& work, std::span<const std::size_t> new_places) {
  for (std::vector<operand>* tensors : {&work.anchor_inputs, &work.operands}) {
    for (operand& tensor : *tensors) {
      for (std::size_t& writer : tensor.writers) writer = new_places[writer];
    }
  }
  if (!work.producer) return;
  step producer = *work.producer;
  renumber_writers(producer, new_places);
  work.producer = std::make_shared<const step>(std::move(producer));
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
