#include "verify/step_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "core/utility.hpp"
#include "graph/evaluator.hpp"
#include "kernels/families/sliding_window.hpp"
#include "ops/ops.hpp"
#include "passes/formats.hpp"

namespace clinfer::verifying {
namespace {

// What rounding may cost, as a share of the size of a value or of the terms of a sum.
constexpr double function_error = 2e-6;
constexpr double sum_error = 1e-4;
constexpr double half_error = 2e-3;
constexpr double bfloat_error = 8 * half_error;
constexpr double smallest_half = 0x1p-24;
constexpr double largest_half = 65504;

bool is_float(const host_tensor& values) {
  return data_type_traits::is_floating_point(values.type());
}

host_tensor computed(const primitive& operation, const std::vector<host_tensor>& inputs) {
  return without_f16(ops::evaluate(operation, inputs));
}

host_tensor stretched(const host_tensor& values, const tensor& shape) {
  return values.shape() == shape ? values : ops::evaluate(broadcast{shape.sizes()}, {&values, 1});
}

host_tensor squared(const host_tensor& values) {
  return computed(activation{activation_func::square}, {values});
}

// `squares` holds the sum of the squares of each element's terms.
host_tensor moved(const host_tensor& values, double share, const std::optional<host_tensor>& squares = {}) {
  host_tensor result = values.clone();
  for (std::int64_t index = 0; index < values.count(); ++index) {
    const double value = values.real(index);
    const double size = std::abs(value) + (squares ? std::sqrt(squares->real(index)) : 0);
    if (std::isfinite(size)) result.set_real(index, value + share * size);
  }
  return result;
}

std::vector<std::int64_t> offsets_of(const view& elements) {
  std::vector<std::int64_t> offsets{elements.offset};
  for (const view_axis& axis : elements.axes) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t start : offsets) {
      for (std::int64_t coordinate = 0; coordinate < axis.size; ++coordinate)
        longer.push_back(start + axis.at(coordinate));
    }
    offsets = std::move(longer);
  }
  return offsets;
}

// The median, since a mask or an outlier would make the mean excuse any error elsewhere.
double typical_size(const host_tensor& values) {
  constexpr std::int64_t most_samples = 4099;
  std::vector<double> sizes;
  for (std::int64_t index = 0; index < values.count(); index += (values.count() / most_samples) | 1) {
    const double size = std::abs(values.real(index));
    if (size > 0 && size < largest_half) sizes.push_back(size);
  }
  std::ranges::sort(sizes);
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

// Whether `found` lies among the values that `bounds` have at `index`, but for a last rounding.
bool is_explained(double found, const std::vector<host_tensor>& bounds, std::int64_t index, double share,
                  double floor) {
  bool is_above_one = false;
  bool is_below_one = false;
  for (const host_tensor& bound : bounds) {
    const double value = bound.real(index);
    if (found == value || (std::isnan(found) && std::isnan(value))) return true;
    const double slack = std::isfinite(value) ? share * std::abs(value) + floor : 0;
    is_above_one |= found >= value - slack;
    is_below_one |= found <= value + slack;
  }
  return is_above_one && is_below_one;
}

std::vector<std::int64_t> unexplained(const host_tensor& result, const std::vector<host_tensor>& bounds) {
  const bool is_half = result.type() == data_types::f16;
  const double share = !is_float(result)                   ? 0
                       : is_half                           ? half_error / 2
                       : result.type() == data_types::bf16 ? bfloat_error / 2
                                                           : function_error;
  const double floor = !is_float(result) ? 0
                                         : sum_error * typical_size(bounds.front()) +
                                               (is_half ? smallest_half : std::numeric_limits<float>::min());
  std::vector<std::int64_t> places;
  for (std::int64_t index = 0; index < result.count(); ++index) {
    // Doubles cannot tell all large integers apart.
    const bool is_exact_only =
        !is_float(result) && std::ranges::all_of(bounds, [&](const host_tensor& bound) {
          return bound.integer(index) == bounds.front().integer(index);
        });
    if (is_exact_only ? result.integer(index) != bounds.front().integer(index)
                      : !is_explained(result.real(index), bounds, index, share, floor)) {
      places.push_back(index);
    }
  }
  return places;
}

// Repeats each head of keys or values for its run of the queries' heads.
host_tensor for_each_head(const host_tensor& shared, const tensor& space) {
  const std::size_t rank = shared.shape().rank();
  if (rank < 3 || shared.shape()[rank - 3] == 1) return shared;
  host_tensor heads(data_types::i64, {space[space.rank() - 3]});
  for (std::int64_t head = 0; head < heads.count(); ++head)
    heads.set_integer(head, head * shared.shape()[rank - 3] / heads.count());
  return computed(gather{.axis = -3}, {shared, heads});
}

host_tensor scaled_and_capped(host_tensor products, const attention& rule) {
  for (float& score : products.elements<float>()) {
    score *= *rule.scale;
    if (rule.soft_cap != 0) score = std::tanh(score / rule.soft_cap) * rule.soft_cap;
  }
  return products;
}

// For each score 0 if its key is seen, 1 if causality hides it, and -infinity if it is beyond the length.
host_tensor mark_hidden_keys(const attention& rule, const tensor& space,
                             std::span<const host_tensor> lengths) {
  attention marking = rule;
  marking.scale = 1;
  marking.unseen_bias = 1;
  marking.result = attention_result::masked_scores;
  std::vector<std::int64_t> queries = space.sizes();
  const host_tensor zero = host_tensor::scalar(data_types::f32, 0);
  const host_tensor keys = stretched(zero, {std::exchange(queries.back(), 1), 1});
  std::vector inputs{stretched(zero, tensor(queries)), keys, keys};
  inputs.insert(inputs.end(), lengths.begin(), lengths.end());
  return computed(marking, inputs);
}

// Values for each item of the batch, with zeros beyond its length.
host_tensor without_absent_keys(const host_tensor& values, const host_tensor& marks) {
  std::vector<std::int64_t> sizes = marks.shape().sizes();
  const std::int64_t width = values.shape().sizes().back();
  const std::int64_t keys = std::exchange(sizes.back(), width);
  const std::int64_t queries = std::exchange(sizes[sizes.size() - 2], keys);
  host_tensor kept = stretched(values, tensor(sizes)).clone();
  for (std::int64_t place = 0; place < kept.count(); ++place) {
    const std::int64_t line = place / width;
    if (marks.real(line / keys * queries * keys + line % keys) < 0) kept.set_real(place, 0);
  }
  return kept;
}

}  // namespace

step_reference::step_reference(const step& work, const stepper& device) : work_(work) {
  if (work.producer) producer_ = std::make_unique<step_reference>(*work.producer, device);
  for (const operand& each : std::span(work.anchor_inputs).subspan(producer_ ? 1 : 0)) {
    const host_tensor values =
        std::holds_alternative<bit_cast>(*work.anchor) ? device.read(each) : without_f16(device.read(each));
    anchor_inputs_.push_back(stretched(values, each.elements.shape()));
  }
  for (std::size_t input = 1; work.attention && input < 3; ++input)
    anchor_inputs_[input] = for_each_head(anchor_inputs_[input], work.space);
  if (work.twin_weights) anchor_inputs_.push_back(without_f16(device.read(*work.twin_weights)));
  for (const term& each : work.terms) {
    if (const auto* read = std::get_if<term::read>(&each.kind)) {
      operands_.emplace(read->operand, without_f16(device.read(work.operands[read->operand])));
    } else if (const auto* lookup = std::get_if<term::lookup>(&each.kind)) {
      operand whole = work.operands[lookup->operand];
      view elements = whole.elements;
      whole.elements.axes.insert(whole.elements.axes.end(), lookup->indexed.begin(), lookup->indexed.end());
      const auto [range, start] = device.read_range(whole);
      elements.offset -= start;
      tables_.emplace(lookup->operand, table{without_f16(range), elements});
    }
  }
}

mismatch step_reference::compare(const host_tensor& result) const {
  std::vector<host_tensor> bounds{evaluate({0, 0})};
  std::vector<std::int64_t> places = unexplained(result, bounds);
  // Most steps need none of these, each of which takes twice as long as the first.
  for (const bias signs : extremes) {
    if (places.empty()) return {};
    bounds.push_back(evaluate(signs));
    places = unexplained(result, bounds);
  }
  if (places.empty()) return {};

  const auto overflows = [&](std::int64_t index) {
    return result.type() == data_types::f16 && std::isinf(result.real(index)) &&
           std::abs(bounds.front().real(index)) > largest_half * (1 - half_error);
  };
  return {std::ssize(places), places.front(), bounds.front().real(places.front()),
          has_operand_beyond_f16() || std::ranges::all_of(places, overflows)};
}

host_tensor step_reference::evaluate(bias signs) const {
  std::vector<host_tensor> values;
  for (const term& each : work_.terms) {
    std::vector<host_tensor> inputs;
    inputs.reserve(each.inputs.size());
    for (const std::size_t input : each.inputs) inputs.push_back(values[input]);
    values.push_back(
        evaluate(each, inputs, values.size() % 2 == 0 ? signs.of_even_terms : signs.of_odd_terms));
  }
  if (!work_.attention) return stretched(values.back(), work_.result.elements.shape());
  const auto anchor = std::ranges::find_if(
      work_.terms, [](const term& each) { return std::holds_alternative<term::anchor_result>(each.kind); });
  return weigh(values.back(), values[static_cast<std::size_t>(anchor - work_.terms.begin())],
               signs.of_odd_terms);
}

host_tensor step_reference::evaluate(const term& current, const std::vector<host_tensor>& inputs,
                                     double sign) const {
  const auto rounded = [&](const host_tensor& values, double share) {
    return sign == 0 || !is_float(values) ? values : moved(values, sign * share);
  };
  return std::visit(
      overloaded{
          [&](const term::anchor_result& product) { return evaluate_anchor(product.is_twin, sign); },
          [&](const term::read& read) { return operands_.at(read.operand); },
          [&](const term::lookup& lookup) { return look_up(lookup, inputs); },
          [&](const host_tensor& constant) { return without_f16(constant).with_shape({}); },
          [&](const activation& function) { return rounded(computed(function, inputs), function_error); },
          [&](const eltwise& operation) { return rounded(computed(operation, inputs), function_error); },
          [&](const select& choice) { return computed(choice, inputs); },
          [&](const reorder& conversion) {
            return conversion.rounds ? computed(reorder{conversion.data_type}, inputs) : inputs[0];
          },
          [&](const quantize& rounding) { return computed(rounding, inputs); },
          [&](const reduce& reduction) {
            const host_tensor terms = stretched(inputs[0], work_.space);
            const reduce whole{reduction.mode, {work_.reduced_axes.begin(), work_.reduced_axes.end()}};
            const host_tensor total = computed(whole, {terms});
            if (whole.mode == reduce_mode::product) return rounded(total, sum_error);
            const bool rounds = sign != 0 && whole.mode == reduce_mode::sum && is_float(total);
            return rounds ? moved(total, sign * sum_error, computed(whole, {squared(terms)})) : total;
          }},
      current.kind);
}

host_tensor step_reference::evaluate_anchor(bool is_twin, double sign) const {
  const primitive& anchor = *work_.anchor;
  const bool is_product = ops::role_of(anchor) == ops::role::product;
  const std::optional<interval> made = producer_ ? std::optional(produced(sign)) : std::nullopt;
  std::vector<host_tensor> inputs = anchor_inputs_;
  if (made) inputs.insert(inputs.begin(), made->middle);
  if (work_.twin_weights) inputs = {inputs[0], inputs[is_twin ? 2 : 1]};
  host_tensor result = is_product ? multiply(anchor, inputs[0], inputs[1], sign) : computed(anchor, inputs);
  if (work_.attention) return scaled_and_capped(result, work_.attention->rule);
  if (sign == 0 || !is_float(result)) return result;
  if (!is_product) result = moved(result, sign * sum_error);
  if (!made) return result;

  return computed(eltwise{sign > 0 ? eltwise_mode::sum : eltwise_mode::sub},
                  {result, carried(made->spread, inputs)});
}

// Each of the producer's values may err on its own, so weights of opposite signs cancel nothing. A pair's
// hidden features are so many that the sum of their bounds would excuse any error, so those add in squares.
host_tensor step_reference::carried(const host_tensor& spread, std::vector<host_tensor> inputs) const {
  const primitive& anchor = *work_.anchor;
  inputs[0] = spread;
  if (ops::role_of(anchor) != ops::role::product) return computed(anchor, inputs);
  const host_tensor weights = inputs[1].converted(data_types::f32);
  if (!work_.is_chain() || kernels::is_sliding_window(work_))
    return computed(anchor, {spread, computed(activation{activation_func::abs}, {weights})});
  return computed(activation{activation_func::sqrt}, {computed(anchor, {squared(spread), squared(weights)})});
}

step_reference::interval step_reference::produced(double sign) const {
  const tensor shape = work_.anchor_inputs.front().elements.shape();
  if (produced_.empty()) produced_.push_back(producer_->evaluate({0, 0}).with_shape(shape));
  interval found{produced_.front().clone(), {produced_.front().type(), produced_.front().shape()}};
  for (std::size_t way = 0; sign != 0 && way < extremes.size(); ++way) {
    if (produced_.size() == way + 1) produced_.push_back(producer_->evaluate(extremes[way]));
    for (std::int64_t index = 0; index < found.middle.count(); ++index) {
      const double bound = produced_[way + 1].real(index);
      const double distance = std::abs(bound - produced_.front().real(index));
      if (std::isfinite(distance)) {
        found.spread.set_real(index, std::max(found.spread.real(index), distance));
      } else if (extremes[way].of_even_terms == sign && extremes[way].of_odd_terms == sign) {
        found.middle.set_real(index, bound);
      }
    }
  }
  // A chain rounds them as if they were stored.
  const data_types stored = work_.producer->result.type;
  if (sign != 0 && work_.is_chain() && (stored == data_types::f16 || stored == data_types::bf16)) {
    const double least_normal = stored == data_types::f16 ? 0x1p-14 : 0;
    const double share = stored == data_types::f16 ? 0x1p-11 : 0x1p-8;
    for (std::int64_t index = 0; index < found.middle.count(); ++index) {
      const double size = std::max(std::abs(found.middle.real(index)), least_normal);
      if (std::isfinite(size)) found.spread.set_real(index, found.spread.real(index) + share * size);
    }
  }
  return found;
}

host_tensor step_reference::multiply(const primitive& product, const host_tensor& left,
                                     const host_tensor& right, double sign) const {
  host_tensor sums = computed(product, {left, is_float(left) ? right.converted(data_types::f32) : right});
  if (sign == 0 || !is_float(sums)) return sums;
  const bool is_half = work_.product_type == data_types::f16;
  const auto sizes = [&](const host_tensor& values) {
    // Below its smallest normal number, f16 rounds no finer than it does there.
    constexpr float least = 0x1p-14F * 0x1p-14F;
    host_tensor squares = squared(values.converted(data_types::f32));
    if (is_half)
      std::ranges::replace_if(
          squares.elements<float>(), [](float square) { return square > 0 && square < least; }, least);
    return squares;
  };
  const double share = work_.product_type == data_types::bf16 ? bfloat_error
                       : is_half                              ? half_error
                                                              : sum_error;
  return moved(sums, sign * share, computed(product, {sizes(left), sizes(right)}));
}

host_tensor step_reference::weigh(const host_tensor& scores, const host_tensor& capped, double sign) const {
  const attention& rule = work_.attention->rule;
  const host_tensor marks = mark_hidden_keys(rule, work_.space, std::span(anchor_inputs_).subspan(3));
  const host_tensor unmasked = stretched(capped, work_.space);
  host_tensor all_scores = stretched(scores, work_.space).clone();
  for (std::int64_t place = 0; place < marks.count(); ++place) {
    if (marks.real(place) == 0) continue;
    const bool is_biased = marks.real(place) > 0 && rule.unseen_bias;
    all_scores.set_real(place, is_biased ? unmasked.real(place) + *rule.unseen_bias
                                         : -std::numeric_limits<double>::infinity());
  }
  host_tensor weights = computed(softmax{}, {all_scores});
  if (work_.attention->zeroes_masked_rows) {
    const host_tensor tops = computed(reduce{reduce_mode::max, {-1}}, {all_scores});
    const std::int64_t keys = weights.count() / tops.count();
    for (std::int64_t place = 0; place < weights.count(); ++place) {
      const double top = tops.real(place / keys);
      if (std::isinf(top) && top < 0) weights.set_real(place, 0);
    }
  }
  if (rule.zeroes_nan_rows) {
    std::ranges::replace_if(weights.elements<float>(), [](float weight) { return std::isnan(weight); }, 0.0F);
  }
  return multiply(gemm{}, weights, without_absent_keys(anchor_inputs_[2], marks), sign);
}

host_tensor step_reference::look_up(const term::lookup& lookup,
                                    const std::vector<host_tensor>& indices) const {
  const auto& [values, elements] = tables_.at(lookup.operand);
  std::vector<std::int64_t> offsets = offsets_of(elements);
  std::vector<bool> is_outside(offsets.size());
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const view_axis& indexed = lookup.indexed[axis];
    const std::int64_t size = indexed.size;
    const std::vector<std::int64_t> coordinates = stretched(indices[axis], work_.space).integers();
    for (std::size_t point = 0; point < offsets.size(); ++point) {
      const std::int64_t coordinate = coordinates[point] + (coordinates[point] < 0 ? size : 0);
      is_outside[point] = is_outside[point] || coordinate < 0 || coordinate >= size;
      if (!is_outside[point]) offsets[point] += indexed.at(coordinate);
    }
  }
  host_tensor found(values.type(), work_.space);
  for (std::int64_t point = 0; point < found.count(); ++point) {
    if (is_float(found)) {
      found.set_real(
          point, is_outside[point] ? std::numeric_limits<double>::quiet_NaN() : values.real(offsets[point]));
    } else if (!is_outside[point]) {
      found.set_integer(point, values.integer(offsets[point]));
    }
  }
  return found;
}

bool step_reference::has_operand_beyond_f16() const {
  if (producer_ && (producer_->has_operand_beyond_f16() || (work_.producer->result.type == data_types::f16 &&
                                                            !passes::fits_f16(produced(0).middle))))
    return true;
  return work_.product_type == data_types::f16 && !std::ranges::all_of(anchor_inputs_, passes::fits_f16);
}

}  // namespace clinfer::verifying
