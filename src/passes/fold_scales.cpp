// Follows integers from where they become floats to where those are rounded again. On the way products become
// integer ones, bytes pass through views and poolings as they are, and all scales, zero points and biases
// come to one factor for each integer and one offset.
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "ops/operands.hpp"
#include "ops/window.hpp"
#include "passes/expander.hpp"
#include "passes/integer_products.hpp"
#include "passes/linear_form.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

bool is_max_pooling(const node& which) {
  return which.as<pooling>() != nullptr && which.as<pooling>()->mode == pooling_mode::max;
}

// A maximum is -infinity there, which no level stands for.
bool has_empty_window(const pooling& operation, const extents& input) {
  return std::ranges::any_of(ops::window_of(operation, input), [](const ops::window_axis& axis) {
    if (axis.dilation == 1)
      return axis.pad >= axis.size || (axis.output - 1) * axis.stride - axis.pad >= axis.input;
    for (std::int64_t position = 0; position < axis.output; ++position) {
      if (ops::taps_on_input({&axis, 1}, position).empty()) return true;
    }
    return false;
  });
}

// Whether each element of its result is one of its inputs'.
bool picks_elements(const graph& network, const node& which) {
  const auto is_constant = [&](node_id input) {
    return network[input].constant() != nullptr || network[input].table() != nullptr;
  };
  // Indices that are data keep the floats, and so the node that a fault names.
  if (which.as<take>() != nullptr)
    return std::ranges::all_of(std::span(which.inputs).subspan(1), is_constant);
  return which.role() == ops::role::view || which.role() == ops::role::concatenation || is_max_pooling(which);
}

class scale_folder {
 public:
  scale_folder(const graph& source, const target& device) : source_(source), device_(device), uses_(source) {}

  node_id add(graph& result, node current, node_id id) {
    result_ = &result;
    if (current.operation() == nullptr) return result.add(std::move(current));
    if (current.as<reduce>() != nullptr) {
      if (const auto sums = known_sums(result, current)) return result.add_constant(*sums, current.labels);
    }
    std::optional<linear_form> form = find_form(current, id);
    if (!form) return add_unchanged(std::move(current), id);
    if (form->labels.empty() || current.labels.empty() || form->labels.back() != current.labels.back())
      form->labels.insert(form->labels.end(), current.labels.begin(), current.labels.end());
    const node_id added = add_form(result, *form, current.value.type);
    // Sums that several nodes read are better stored once, as floats.
    if (form->integers(result) != nullptr || uses_.has_one(id)) forms_.emplace(id, std::move(*form));
    return added;
  }

 private:
  const linear_form* form_of(node_id id, std::size_t input) const {
    const auto found = forms_.find(source_[id].inputs[input]);
    return found != forms_.end() ? &found->second : nullptr;
  }

  // Each reader converts integers for itself, so that no floats are stored between them.
  node_id add_unchanged(node current, node_id id) {
    const bool can_convert = current.role() == ops::role::pointwise || current.role() == ops::role::reduction;
    for (std::size_t input = 0; can_convert && input < current.inputs.size(); ++input) {
      const linear_form* form = form_of(id, input);
      const node_id read = source_[id].inputs[input];
      if (form != nullptr && !uses_.has_one(read))
        current.inputs[input] = add_form(*result_, *form, source_[read].value.type);
    }
    return result_->add(std::move(current));
  }

  std::optional<linear_form> find_form(const node& current, node_id id) {
    if (current.inputs.empty()) return std::nullopt;
    const linear_form* first = form_of(id, 0);
    const data_types input_type = (*result_)[current.inputs[0]].value.type;
    if (current.as<quantize>() != nullptr) return rounded(current, id);
    if (current.role() == ops::role::product) {
      const linear_form* right = form_of(id, 1);
      return right != nullptr ? multiply_integers(*result_, current, first, *right) : std::nullopt;
    }
    if (picks_elements(*result_, current) || current.as<pooling>() != nullptr) return moved(current, id);
    if (!ops::is_float(current.value.type)) return std::nullopt;
    if (current.as<reorder>() != nullptr) {
      // A conversion to f16 and back is there for its rounding.
      const bool undoes =
          input_type == data_types::f16 && source_[source_[id].inputs[0]].as<reorder>() != nullptr;
      if (first != nullptr && !undoes) return *first;
      return ops::is_byte(input_type) ? std::optional(linear_form{{{current.inputs[0]}}}) : std::nullopt;
    }
    if (const auto* function = current.as<activation>())
      return first != nullptr ? activated(*first, *function) : std::nullopt;
    return current.as<eltwise>() != nullptr ? of_eltwise(current, id) : std::nullopt;
  }

  std::optional<linear_form> of_eltwise(const node& current, node_id id) const {
    const eltwise_mode mode = current.as<eltwise>()->mode;
    const std::array forms{form_of(id, 0), form_of(id, 1)};
    if (forms[0] != nullptr && forms[1] != nullptr)
      return mode == eltwise_mode::sum && forms[0] != forms[1] ? sum_of(*forms[0], *forms[1]) : std::nullopt;
    const std::size_t place = forms[0] != nullptr ? 0 : 1;
    const host_tensor* constant = (*result_)[current.inputs[1 - place]].constant();
    const bool is_ordered = mode == eltwise_mode::sub || mode == eltwise_mode::div;
    if (forms.at(place) == nullptr || constant == nullptr || (is_ordered && place == 1) ||
        (*result_)[current.inputs[place]].value.shape != current.value.shape) {
      return std::nullopt;
    }
    // A shift may pass a rounding only as a zero point, on its way to integers.
    const auto quantises = [&](node_id reader) { return source_[reader].as<quantize>() != nullptr; };
    if (forms.at(place)->is_rounded && (uses_.is_output(id) || !std::ranges::all_of(uses_.of(id), quantises)))
      return std::nullopt;
    return combined(*forms.at(place), mode, *constant);
  }

  // The operation on the integers themselves, if all its inputs share one scale and zero point.
  std::optional<linear_form> moved(const node& current, node_id id) {
    const linear_form* first = form_of(id, 0);
    if (first == nullptr || first->integers(*result_) == nullptr) return std::nullopt;
    linear_form form = *first;
    linear_form::part& integers = form.parts.front();
    const std::optional<double> zero = uniform_value(integers.zero);
    const std::optional<double> factor = uniform_value(integers.factor);
    if (zero && factor) {
      integers.zero = linear_form::number(*zero);
      integers.factor = linear_form::number(*factor);
    } else if (current.as<permute>() != nullptr) {
      const std::size_t rank = current.value.shape.rank();
      for (host_tensor* constant : {&integers.zero, &integers.factor}) {
        const tensor shape = ops::joined({ops::ones(rank - constant->shape().rank()), constant->shape()});
        *constant = ops::evaluate(*current.operation(), std::array{constant->with_shape(shape)});
      }
    } else {
      return std::nullopt;
    }
    if (const auto* window = current.as<pooling>()) {
      const bool counts_zeros = window->mode == pooling_mode::average && zero != 0;
      if (counts_zeros || (is_max_pooling(current) && factor <= 0) ||
          has_empty_window(*window, (*result_)[current.inputs[0]].value.shape)) {
        return std::nullopt;
      }
    }

    std::vector<node_id> inputs = current.inputs;
    inputs[0] = integers.source;
    for (std::size_t input = 1; current.as<concatenation>() != nullptr && input < inputs.size(); ++input) {
      const linear_form::part* other =
          form_of(id, input) != nullptr ? form_of(id, input)->integers(*result_) : nullptr;
      if (other == nullptr || uniform_value(other->zero) != zero || uniform_value(other->factor) != factor ||
          (*result_)[other->source].value.type != (*result_)[integers.source].value.type) {
        return std::nullopt;
      }
      inputs[input] = other->source;
    }
    integers.source = expander(*result_, current.labels).add(*current.operation(), inputs);
    return form;
  }

  // A `quantize`, as a form of the bytes that are stored.
  std::optional<linear_form> rounded(const node& current, node_id id) {
    const data_types type = current.value.type;
    const linear_form* given = form_of(id, 0);
    if (given != nullptr) {
      if (auto same = as_same_integers(*given, type)) return same;
    }
    const data_types stored = stored_type(id);
    const double shift = lowest_integer(stored) - lowest_integer(type);
    linear_form value = given != nullptr ? *given : linear_form{{{current.inputs[0]}}};
    // Being even, the shift changes no rounding.
    value.offset = value.offset + linear_form::number(shift);
    value.low += shift;
    value.high += shift;
    value.labels.insert(value.labels.end(), current.labels.begin(), current.labels.end());
    const node_id integers = add_form(*result_, value, stored);
    if (auto& origin = result_->nodes[integers].origin; !origin) origin = current.origin;
    return linear_form{{{integers, linear_form::number(shift)}}};
  }

  // Levels that are rounded by the scale that they had stay as they are.
  std::optional<linear_form> as_same_integers(const linear_form& form, data_types type) const {
    const linear_form::part& part = form.parts.front();
    const data_types source = (*result_)[part.source].value.type;
    const double shift = lowest_integer(source) - lowest_integer(type);
    const bool is_same = form.parts.size() == 1 && ops::is_byte(source) && uniform_value(part.factor) == 1 &&
                         uniform_value(part.zero - form.offset) == shift &&
                         form.low <= lowest_integer(type) && form.high >= lowest_integer(type) + 255;
    return is_same ? std::optional(linear_form{{{part.source, linear_form::number(shift)}}}) : std::nullopt;
  }

  // A CPU's instructions want u8. A GPU's copies pad with zeros at no cost, so there the zero point should be
  // 0.
  data_types stored_type(node_id id) const {
    const data_types type = source_[id].value.type;
    const auto converts = [&](node_id reader) {
      return source_[reader].as<reorder>() != nullptr && ops::is_float(source_[reader].value.type);
    };
    if (uses_.is_output(id) || !std::ranges::all_of(uses_.of(id), converts)) return type;
    if (device_.is_cpu) return data_types::u8;
    const data_types other = type == data_types::i8 ? data_types::u8 : data_types::i8;
    for (const node_id reader : uses_.of(uses_.of(id).front())) {
      const auto* operation = source_[reader].as<eltwise>();
      if (operation == nullptr || operation->mode != eltwise_mode::sub) continue;
      const host_tensor* zero = source_[source_[reader].inputs[1]].constant();
      if (zero != nullptr && uniform_value(*zero) == lowest_integer(type) - lowest_integer(other))
        return other;
    }
    return type;
  }

  const graph& source_;
  const target& device_;
  readers uses_;
  graph* result_ = nullptr;
  std::map<node_id, linear_form> forms_;  // By the nodes of the source; their parts are nodes of the result.
};

}  // namespace

graph fold_scales(const graph& network, const target& device) {
  scale_folder folder(network, device);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    return folder.add(result, std::move(current), id);
  });
}

}  // namespace clinfer::passes
