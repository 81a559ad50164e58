// Einstein summation, as a chain of matrix products.
#include <algorithm>
#include <map>
#include <string>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// One character an axis: a letter, or for the axes of an ellipsis a digit that counts from the last.
using labels = std::string;
using label_sizes = std::map<char, extent>;

constexpr std::string_view ellipsis = "...";
constexpr std::string_view ellipsis_labels = "76543210";
static_assert(ellipsis_labels.size() == tensor::max_rank);

struct labelled {
  value data;
  labels axes;
};

bool has(const labels& list, char label) {
  return list.find(label) != labels::npos;
}

labels among(labels list, const labels& others) {
  std::erase_if(list, [&](char label) { return !has(others, label); });
  return list;
}

labels without(labels list, const labels& others) {
  std::erase_if(list, [&](char label) { return has(others, label); });
  return list;
}

// The labels of a term, with this many in place of its ellipsis.
labels parse_term(const std::string& term, std::size_t ellipsis_rank) {
  const std::size_t place = term.find(ellipsis);
  labels parsed = term;
  if (place != labels::npos) parsed.erase(place, ellipsis.size());
  const auto is_letter = [](char each) {
    return ('a' <= each && each <= 'z') || ('A' <= each && each <= 'Z');
  };
  require(std::ranges::all_of(parsed, is_letter), "the term \"{}\" should hold only letters and one ellipsis",
          term);
  if (place != labels::npos)
    parsed.insert(place, ellipsis_labels.substr(ellipsis_labels.size() - ellipsis_rank));
  return parsed;
}

std::vector<labelled> parse_operands(const std::string& terms, values inputs) {
  const auto count = static_cast<std::size_t>(std::ranges::count(terms, ',')) + 1;
  require(count == inputs.size(), "the equation has {} terms, but there are {} inputs", count, inputs.size());
  std::vector<labelled> operands;
  std::size_t start = 0;
  for (const value input : inputs) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    const std::size_t letters = std::min(parse_term(term, 0).size(), input.rank());
    operands.push_back({input, parse_term(term, input.rank() - letters)});
    require(operands.back().axes.size() == input.rank(), "the term \"{}\" does not suit the shape {}", term,
            input.shape());
    start += term.size() + 1;
  }
  return operands;
}

// `used` has the labels of all operands, repeats included.
labels parse_result(const std::optional<std::string>& term, const labels& used) {
  const labels broadcast_axes = among(labels(ellipsis_labels), used);
  if (!term) {
    labels single = without(used, broadcast_axes);
    std::erase_if(single, [&](char label) { return std::ranges::count(used, label) > 1; });
    std::ranges::sort(single);
    return broadcast_axes + single;
  }
  labels result = parse_term(*term, broadcast_axes.size());
  for (const char label : result) {
    require(has(used, label) && std::ranges::count(result, label) == 1,
            "the result's label {} should occur in an input, and once in the result", label);
  }
  return result;
}

label_sizes sizes_of(const std::vector<labelled>& operands) {
  label_sizes sizes;
  for (const auto& [data, axes] : operands) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const extent size = data.shape()[axis];
      extent& agreed = sizes.try_emplace(axes[axis], size).first->second;
      require(size == data.shape()[axes.find(axes[axis])], "the diagonal of {} needs equal sizes",
              data.shape());
      require(size == 1 || agreed == 1 || size == agreed,
              "axis {} of {} has size {}, but its label has size {} elsewhere", axis, data.shape(), size,
              agreed);
      if (size != 1) agreed = size;
    }
  }
  return sizes;
}

extents shape_of_labels(const labels& axes, const label_sizes& sizes) {
  std::vector<extent> dimensions;
  for (const char label : axes) dimensions.push_back(sizes.at(label));
  return make_shape(dimensions);
}

// Takes diagonals, sums over the labels that nothing else needs, and drops every axis of size 1.
labelled simplified(const labelled& operand, const labels& needed, const label_sizes& sizes) {
  value data = operand.data;
  std::vector<std::int64_t> summed;
  labels kept;
  for (std::size_t axis = 0; axis < operand.axes.size(); ++axis) {
    const char label = operand.axes[axis];
    const std::size_t first = operand.axes.find(label);
    const extent size = data.shape()[axis];
    if (size == 1) continue;
    if (first != axis) {
      const value places = data.graph().counting(data_types::i32, line_shape(size, first, data.rank()));
      data = data.graph().add(take{{static_cast<std::int64_t>(axis)}}, {data, places});
    } else if (has(needed, label)) {
      kept += label;
    } else {
      summed.push_back(static_cast<std::int64_t>(axis));
    }
  }
  if (!summed.empty()) data = data.to(widened(data.type())).reduced(reduce_mode::sum, summed);
  return {data.reshaped(shape_of_labels(kept, sizes)), kept};
}

value arranged(const labelled& operand, const labels& order, const extents& shape) {
  permute arrangement;
  for (const char label : order)
    arrangement.order.push_back(static_cast<std::int64_t>(operand.axes.find(label)));
  return operand.data.then(arrangement).reshaped(shape);
}

labelled contracted(const labelled& left, const labelled& right, const labels& needed,
                    const label_sizes& sizes) {
  const labels shared = among(left.axes, right.axes);
  const labels batches = among(shared, needed);
  const labels depth = without(shared, needed);
  const labels rows = without(left.axes, shared);
  const labels columns = without(right.axes, shared);
  const auto count = [&](const labels& axes) { return shape_of_labels(axes, sizes).count(); };
  const extents outer = batches.empty() ? extents{} : extents{count(batches)};
  const value a = arranged(left, batches + rows + depth, joined({outer, {count(rows), count(depth)}}));
  const value b = arranged(right, batches + depth + columns, joined({outer, {count(depth), count(columns)}}));
  const value product = depth.empty() ? a * b : a.graph().add(gemm{}, {a, b});
  const labels axes = batches + rows + columns;
  return {product.reshaped(shape_of_labels(axes, sizes)), axes};
}

}  // namespace

value expand(const einsum& operation, composer& /*graph*/, values inputs) {
  const data_types type = common_type(descriptions(inputs));
  require_numbers("einsum", type);
  std::string equation = operation.equation;
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::vector<labelled> operands = parse_operands(equation.substr(0, arrow), inputs);
  const label_sizes sizes = sizes_of(operands);
  const auto labels_from = [&](std::size_t first) {
    labels used;
    for (const labelled& operand : std::span(operands).subspan(first)) used += operand.axes;
    return used;
  };
  const labels result = parse_result(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), labels_from(0));

  labelled total = simplified(operands[0], result + labels_from(1), sizes);
  total.data = total.data.to(operands.size() > 2 || total.data.type() != type ? widened(type) : type);
  for (std::size_t index = 1; index < operands.size(); ++index) {
    const labels later = result + labels_from(index + 1);
    const labelled next = simplified(operands[index], later + total.axes, sizes);
    total = contracted(simplified(total, later + next.axes, sizes), next, later, sizes);
  }
  return arranged(total, among(result, total.axes), shape_of_labels(result, sizes)).to(type);
}

}  // namespace clinfer::ops::rules
