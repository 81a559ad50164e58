// Every definition equals its primitive's own reference, on random problems.
#include <functional>

#include "ops/composer.hpp"
#include "ops/dice.hpp"
#include "ops/harness.hpp"
#include "ops/operands.hpp"

namespace clinfer::ops {
namespace {

tensor extended(const tensor& outer, const std::vector<std::int64_t>& inner) {
  return joined({outer, tensor(inner)});
}

struct problem {
  primitive operation;
  std::vector<host_tensor> inputs;
};

problem any_convolution(dice& roll) {
  const std::size_t axes = roll.between(1, 3);
  const convolution operation{roll.list(axes, 1, 3), roll.list(axes, 0, 2), roll.list(axes, 0, 1),
                              roll.list(axes, 1, 2), roll.between(1, 2)};
  const std::int64_t features = roll.size();
  const std::int64_t outputs = roll.size() * operation.groups;
  problem result{
      operation,
      {roll.reals(extended({roll.between(0, 2), features * operation.groups}, roll.list(axes, 3, 5))),
       roll.reals(extended({outputs, features}, roll.list(axes, 1, 2)))}};
  if (roll.flip()) result.inputs.push_back(roll.reals({outputs}));
  return result;
}

problem any_deconvolution(dice& roll) {
  const std::size_t axes = roll.between(1, 3);
  deconvolution operation{.stride = roll.list(axes, 1, 3),
                          .dilation = roll.list(axes, 1, 3),
                          .groups = roll.between(1, 2),
                          .output_padding = roll.list(axes, 0, 2)};
  switch (roll.between(0, 2)) {
    case 0:
      operation.pad = roll.list(axes, 0, 2);
      operation.pad_end = roll.list(axes, 0, 1);
      break;
    case 1: operation.output_size = roll.list(axes, 1, 9); [[fallthrough]];
    default: operation.auto_pad = roll.one_of({auto_pad_mode::same_upper, auto_pad_mode::same_lower});
  }
  const std::int64_t features = roll.between(0, 2) * operation.groups;
  const std::int64_t outputs = roll.between(1, 2);
  problem result{operation,
                 {roll.reals(extended({axes == 3 ? 1 : 2, features}, roll.list(axes, 3, 3))),
                  roll.reals(extended({features, outputs}, roll.list(axes, 1, axes == 3 ? 2 : 4)))}};
  if (roll.flip()) result.inputs.push_back(roll.reals({outputs * operation.groups}));
  return result;
}

problem any_global_pooling(dice& roll) {
  const tensor shape = roll.shape(3, 5);
  pooling operation{
      roll.one_of({pooling_mode::max, pooling_mode::average, pooling_mode::average_no_padding})};
  if (shape.count() != 0 && roll.flip()) operation.size.assign(shape.begin() + 2, shape.end());
  operation.stride = roll.list(shape.rank() - 2, 1, 3);
  operation.ceil_mode = roll.flip();
  return {operation, {roll.reals(shape)}};
}

problem any_gemm(dice& roll) {
  const gemm operation{roll.flip(), roll.flip(), roll.one_of({1.0F, -0.5F}), roll.one_of({1.0F, 0.0F, 2.0F})};
  const tensor batches = roll.shape(0, 2);
  const std::int64_t depth = roll.size();
  const auto operand = [&](bool depth_is_last) {
    if (roll.between(0, 3) == 0) return roll.reals({depth});
    const std::int64_t lines = roll.size();
    return roll.reals(
        extended(roll.part_of(batches), {depth_is_last ? lines : depth, depth_is_last ? depth : lines}));
  };
  problem result{operation, {operand(!operation.transpose_a), operand(operation.transpose_b)}};
  if (roll.flip())
    result.inputs.push_back(roll.reals(roll.part_of(evaluate(operation, result.inputs).shape())));
  return result;
}

problem any_fully_connected(dice& roll) {
  const tensor item = roll.shape(1, 2);
  const std::int64_t outputs = roll.size();
  problem result{fully_connected{},
                 {roll.reals(extended({roll.size()}, item.sizes())), roll.reals({outputs, item.count()})}};
  if (roll.flip()) result.inputs.push_back(roll.reals({outputs}));
  return result;
}

problem any_chain(dice& roll) {
  using enum eltwise_mode;
  const tensor shape = roll.shape(0, 3);
  const data_types type = roll.one_of({f32, i8, i64});
  problem result{eltwise{roll.one_of({sum, sub, prod, div, max, min})}, {}};
  for (std::int64_t count = roll.between(3, 5); count > 0; --count) {
    const tensor part = roll.part_of(shape);
    result.inputs.push_back(type == f32 ? roll.reals(part) : roll.numbers(type, part, -128, 127));
  }
  return result;
}

problem any_power(dice& roll) {
  const host_tensor exponent = host_tensor::scalar(roll.one_of({f16, f32, i8, i64}),
                                                   roll.one_of({-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 5.0}));
  const tensor shape = roll.shape(0, 2);
  return {eltwise{eltwise_mode::pow}, {roll.numbers(roll.one_of({f16, f32, i8, i64}), shape), exponent}};
}

problem any_reduction(dice& roll) {
  using enum reduce_mode;
  const tensor shape = roll.shape(0, 4);
  const std::int64_t rank = std::ssize(shape.sizes());
  reduce operation{.mode = roll.one_of({sum, product, max, min, mean}), .keep_dimensions = roll.flip()};
  for (std::int64_t axis = rank - 1; axis >= 0; --axis) {
    if (roll.flip()) operation.axes.push_back(roll.flip() ? axis : axis - rank);
  }
  return {operation, {roll.numbers(roll.one_of({f16, f32, i8, u8, i64}), shape)}};
}

problem any_softmax(dice& roll) {
  const tensor shape = roll.shape(1, 4);
  return {softmax{roll.axis(shape), roll.flip()}, {roll.reals(shape)}};
}

problem any_batch_norm(dice& roll) {
  const tensor shape = roll.shape(2, 4);
  problem result{batch_norm{0.01F},
                 {roll.reals(shape), roll.reals({shape[1]}), roll.numbers(f16, {shape[1]}, 1, 9)}};
  for (std::int64_t count = roll.between(0, 2); count > 0; --count)
    result.inputs.push_back(roll.reals({shape[1]}));
  return result;
}

problem any_concatenation(dice& roll) {
  tensor shape = roll.shape(1, 4);
  const std::int64_t axis = roll.axis(shape);
  problem result{concatenation{axis}, {}};
  for (std::int64_t count = roll.between(1, 4); count > 0; --count) {
    shape[axis < 0 ? axis + std::ssize(shape.sizes()) : axis] = roll.between(0, 3);
    result.inputs.push_back(roll.reals(shape));
  }
  return result;
}

problem any_gather(dice& roll) {
  const tensor shape(roll.list(roll.between(1, 3), 2, 5));
  const tensor indices = roll.shape(0, 2);
  return {gather{roll.axis(shape)}, {roll.reals(shape), roll.numbers(i32, indices, -2, 1)}};
}

bool divides_by_zero(const std::function<void()>& compute) {
  try {
    compute();
    return false;
  } catch (const invalid_input& failure) {
    if (failure.what() != ops::division_by_zero) throw;
    return true;
  }
}

void expect_definition_equals_reference(problem (*make)(dice&)) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    dice roll(seed);
    const problem drawn = make(roll);
    const auto& [operation, inputs] = drawn;
    const std::int64_t unknown = roll.between(1, std::ssize(inputs));
    if (divides_by_zero([&] { evaluate(drawn.operation, drawn.inputs); })) {
      ASSERT_TRUE(divides_by_zero([&] { expand_fully(drawn.operation, drawn.inputs, unknown); }))
          << "seed " << seed;
      continue;
    }
    const host_tensor expected = evaluate(operation, inputs);
    const expansion defined = expand_fully(operation, inputs, unknown);
    // The two may round to neighbouring values of f16.
    const double tolerance = expected.type() == f16 ? 0x1p-10 : 2e-6;
    ASSERT_TRUE(same(defined.result, expected, tolerance)) << "seed " << seed << ": " << defined.steps;
  }
}

TEST(Definition, OfConvolution) {
  expect_definition_equals_reference(any_convolution);
}
TEST(Definition, OfDeconvolution) {
  expect_definition_equals_reference(any_deconvolution);
}
TEST(Definition, OfGlobalPooling) {
  expect_definition_equals_reference(any_global_pooling);
}
TEST(Definition, OfGemm) {
  expect_definition_equals_reference(any_gemm);
}
TEST(Definition, OfFullyConnected) {
  expect_definition_equals_reference(any_fully_connected);
}
TEST(Definition, OfEltwiseChain) {
  expect_definition_equals_reference(any_chain);
}
TEST(Definition, OfPow) {
  expect_definition_equals_reference(any_power);
}
TEST(Definition, OfReduce) {
  expect_definition_equals_reference(any_reduction);
}
TEST(Definition, OfSoftmax) {
  expect_definition_equals_reference(any_softmax);
}
TEST(Definition, OfBatchNorm) {
  expect_definition_equals_reference(any_batch_norm);
}
TEST(Definition, OfConcatenation) {
  expect_definition_equals_reference(any_concatenation);
}
TEST(Definition, OfGather) {
  expect_definition_equals_reference(any_gather);
}

std::optional<host_tensor> unless_refused(const primitive& operation,
                                          const std::vector<host_tensor>& inputs) {
  try {
    return evaluate(operation, inputs);
  } catch (const invalid_input&) {
    return std::nullopt;
  } catch (const unsupported&) {
    return std::nullopt;
  }
}

// Mostly misfits and empty tensors, which must be refused as such or else agree with the shape rule.
TEST(Definition, OfEveryPrimitiveMeetsAnyInputs) {
  std::vector<primitive> operations = []<class... All>(std::type_identity<std::variant<All...>>) {
    return std::vector<primitive>{All{}...};
  }(std::type_identity<primitive>());
  operations.insert(
      operations.end(),
      {pooling{.mode = pooling_mode::lp, .size = {2}, .pad = {1}}, pooling_indices{{.size = {1}, .pad = {1}}},
       max_unpooling{{2}}, average_unpooling{{2}}, einsum{"...i,i..."}, take{{-1}}, tile{{2, 3}},
       border{border_mode::mirror, {1, 2}, 0, {-1}}, one_hot{2},
       resample{.mode = interpolation::cubic, .sizes = {3}, .axes = {-1}}, non_max_suppression{2},
       prior_box{{1}}, reduce{reduce_mode::log_sum_exp}});
  for (const primitive& operation : operations) {
    for (unsigned seed = 0; seed < 100; ++seed) {
      dice roll(seed);
      const std::int64_t rank = roll.between(0, 4);
      std::vector<host_tensor> inputs;
      for (std::int64_t count = roll.between(1, 3); count > 0; --count) {
        inputs.push_back(roll.numbers(roll.one_of({f32, f32, f32, f16, i64, boolean}),
                                      tensor(roll.list(roll.flip() ? rank : roll.between(0, 4), 0, 2)), 0,
                                      1));
      }
      if (const std::optional<host_tensor> expected = unless_refused(operation, inputs)) {
        ASSERT_TRUE(same(expand_fully(operation, inputs).result, *expected, 0x1p-10))
            << name_of(operation) << ", seed " << seed;
      }
    }
  }
}

TEST(Definition, AloneGivesAShapeRuleAndAReference) {
  const definition half_distance = [](composer&, std::span<const value> inputs) {
    return (inputs[0] - inputs[1]).then(reduce{reduce_mode::l2, {-1}, false}) * 0.5;
  };
  const std::vector inputs{floats({2, 2}, {4, 6, 6, 14}), counting({2})};
  EXPECT_TRUE(same(evaluate_by(half_distance, inputs), floats({2}, {2.5, 6.5})));
  const std::vector<value_type> types{{f32, {7, 1, 3}}, {f16, {5, 3}}};
  EXPECT_EQ(infer_by(half_distance, types), (value_type{f32, {7, 5}}));
  const std::vector<value_type> misfits{{f32, {2}}, {f32, {3}}};
  EXPECT_THAT([&] { infer_by(half_distance, misfits); }, throws("do not broadcast"));
}

TEST(Role, BelongsToTheCoreAlone) {
  EXPECT_EQ(role_of(convolution{}), role::product);
  EXPECT_EQ(role_of(pooling{}), role::anchor);
  EXPECT_EQ(role_of(take{}), role::lookup);
  EXPECT_EQ(role_of(scatter{}), role::standalone);
  EXPECT_EQ(role_of(reorder{}), role::pointwise);
  EXPECT_EQ(role_of(reduce{}), role::reduction);
  EXPECT_EQ(role_of(crop{}), role::view);
  EXPECT_EQ(role_of(concatenation{}), role::concatenation);
  EXPECT_THAT([] { role_of(softmax{}); }, throws<internal_error>("softmax has no role"));
}

}  // namespace
}  // namespace clinfer::ops
