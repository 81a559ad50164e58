#include "ops/harness.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <variant>

#include "ops/functions.hpp"

namespace clinfer::ops {
namespace {

std::string step_name(const primitive& operation) {
  if (const auto* unary = std::get_if<activation>(&operation))
    return std::string(row_of(unary->function).name);
  if (const auto* binary = std::get_if<eltwise>(&operation)) return std::string(row_of(binary->mode).name);
  return std::string(name_of(operation));
}

bool is_core(const reduce& operation, const host_tensor& input) {
  const auto combines = [&](std::int64_t axis) { return axis >= 0 && input.shape()[axis] != 1; };
  return operation.mode < reduce_mode::mean && operation.nans == nan_mode::propagate &&
         operation.keep_dimensions && input.type() != boolean && !operation.axes.empty() &&
         std::ranges::is_sorted(operation.axes) && std::ranges::all_of(operation.axes, combines);
}

bool is_core(const primitive& operation, const std::vector<host_tensor>& inputs) {
  if (std::holds_alternative<reorder>(operation)) return true;
  const auto operands = std::span(inputs).first(std::min(inputs.size(), operand_limit(operation)));
  if (std::ranges::count(operands, 0, &host_tensor::count) != 0) return false;
  const bool one_type =
      std::ranges::count(inputs, inputs[0].type(), &host_tensor::type) == std::ssize(inputs);
  if (const auto* reduction = std::get_if<reduce>(&operation)) return is_core(*reduction, inputs[0]);
  if (const auto* join = std::get_if<concatenation>(&operation))
    return join->axis >= 0 && inputs.size() > 1 && one_type;
  if (const auto* pick = std::get_if<take>(&operation)) return std::ranges::min(pick->axes) >= 0;
  if (const auto* order = std::get_if<top_k>(&operation)) return order->axis >= 0;
  if (const auto* scan = std::get_if<cumulative_sum>(&operation)) return scan->axis >= 0;
  if (const auto* update = std::get_if<scatter>(&operation))
    return update->axis >= 0 && inputs[0].type() == inputs[2].type();
  if (const auto* binary = std::get_if<eltwise>(&operation))
    return inputs.size() == 2 && (one_type || binary->mode != eltwise_mode::pow);
  if (const auto* product = std::get_if<gemm>(&operation)) {
    return *product == gemm{} && inputs.size() == 2 && inputs[0].shape().rank() > 1 &&
           inputs[1].shape().rank() > 1;
  }
  return role_of(operation) != role::product || inputs.size() == 2;
}

// Every value has elements here, but `known` shows only those that a compiler would have.
class tracer final : public builder {
 public:
  value input(const host_tensor& values, bool is_known) {
    tensors_.push_back(values);
    known_.push_back(is_known);
    return tensors_.size() - 1;
  }

  value add(const primitive& operation, const std::vector<value>& inputs) override {
    if (const std::optional<value> defined = expand(operation, *this, inputs)) return *defined;
    std::vector<host_tensor> operands;
    operands.reserve(inputs.size());
    for (const value each : inputs) operands.push_back(tensors_[each]);
    EXPECT_TRUE(is_core(operation, operands)) << step_name(operation) << " is left outside the core";
    const bool folds = std::ranges::all_of(inputs, [&](value each) -> bool { return known_[each]; });
    if (!folds) steps_ += (steps_.empty() ? "" : " ") + step_name(operation);
    return input(evaluate(operation, operands), folds);
  }

  value constant(const host_tensor& values) override { return input(values, true); }
  value table(const size_table& elements, const value_type& result) override {
    return constant(tabulate(elements, result));
  }
  value_type type_of(value which) const override { return tensors_[which].description(); }
  std::optional<host_tensor> known(value which) const override {
    if (known_[which]) return tensors_[which];
    return std::nullopt;
  }

  expansion finish(value result) const { return {tensors_[result], steps_}; }

 private:
  std::vector<host_tensor> tensors_;
  std::vector<bool> known_;
  std::string steps_;
};

bool near(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected));
}

}  // namespace

host_tensor of(data_types type, const tensor& shape, const std::vector<double>& values) {
  return host_tensor::from_reals(type, shape, values);
}

host_tensor floats(const tensor& shape, const std::vector<double>& values) {
  return of(f32, shape, values);
}

host_tensor longs(const std::vector<std::int64_t>& values) {
  return host_tensor::from_integers(i64, {std::ssize(values)}, values);
}

host_tensor booleans(const std::vector<double>& values) {
  return of(boolean, {std::ssize(values)}, values);
}

host_tensor counting(const tensor& shape, data_types type) {
  std::vector<double> values(shape.count());
  std::iota(values.begin(), values.end(), 1);
  return of(type, shape, values);
}

host_tensor wave(const tensor& shape, double phase) {
  host_tensor result(f32, shape);
  for (std::int64_t place = 0; place < result.count(); ++place)
    result.set_real(place, std::sin(1.7 * static_cast<double>(place) + phase));
  return result;
}

testing::AssertionResult same(const host_tensor& actual, const host_tensor& expected, double tolerance) {
  if (actual.description() != expected.description()) {
    return testing::AssertionFailure()
           << "got " << data_type_traits::name(actual.type()) << " " << actual.shape() << ", expected "
           << data_type_traits::name(expected.type()) << " " << expected.shape();
  }
  const bool is_float = data_type_traits::is_floating_point(actual.type());
  for (std::int64_t index = 0; index < actual.count(); ++index) {
    if (is_float ? near(actual.real(index), expected.real(index), tolerance)
                 : actual.integer(index) == expected.integer(index))
      continue;
    return testing::AssertionFailure()
           << "element " << index << " is " << actual.real(index) << ", expected " << expected.real(index);
  }
  return testing::AssertionSuccess();
}

expansion expand_fully(const primitive& operation, const std::vector<host_tensor>& inputs,
                       std::size_t unknown) {
  tracer graph;
  std::vector<builder::value> values;
  values.reserve(inputs.size());
  for (const host_tensor& input : inputs) values.push_back(graph.input(input, values.size() >= unknown));
  return graph.finish(graph.add(operation, values));
}

testing::AssertionResult gives(const primitive& operation, const std::vector<host_tensor>& inputs,
                               const host_tensor& expected, double tolerance) {
  testing::AssertionResult verdict = same(evaluate(operation, inputs), expected, tolerance);
  if (!verdict) return verdict << " (reference)";
  for (const std::size_t unknown : {inputs.size(), std::size_t{1}}) {
    const expansion defined = expand_fully(operation, inputs, unknown);
    verdict = same(defined.result, expected, tolerance);
    if (!verdict) return verdict << " (definition: " << defined.steps << ")";
  }
  return verdict;
}

}  // namespace clinfer::ops
