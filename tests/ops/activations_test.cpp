// Darknet's and ONNX's functions, the derivatives of all, and the reductions beyond the core.
#include <cmath>
#include <numbers>

#include "ops/functions.hpp"
#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

using table = std::vector<std::pair<activation, std::vector<double>>>;

void expect_table(const std::vector<double>& x, const table& cases) {
  const tensor shape{std::ssize(x)};
  for (const auto& [operation, expected] : cases) {
    EXPECT_TRUE(gives(operation, {floats(shape, x)}, floats(shape, expected)))
        << row_of(operation.function).name;
  }
}

// Compares a gradient with central differences of the sum of result * weights.
void expect_gradient(const primitive& forward, const primitive& backward, const host_tensor& x,
                     const host_tensor& weights) {
  constexpr double step = 0x1p-7;
  const auto loss = [&](std::int64_t place, double shift) {
    host_tensor moved = x.clone();
    moved.set_real(place, x.real(place) + shift);
    const host_tensor result = evaluate(forward, {&moved, 1});
    double total = 0;
    for (std::int64_t index = 0; index < result.count(); ++index)
      total += result.real(index) * weights.real(index);
    return total;
  };
  host_tensor expected(f32, x.shape());
  for (std::int64_t place = 0; place < x.count(); ++place)
    expected.set_real(place, (loss(place, step) - loss(place, -step)) / (2 * step));
  EXPECT_TRUE(gives(backward, {weights, x}, expected, 3e-4));
}

// Darknet cuts selu's constants short; these values have the exact ones.
TEST(Darknet, GivesTheReferenceValues) {
  using enum activation_func;
  expect_table({-5, -1.5, -0.5, 0, 0.5, 1.5, 7},
               {{{logistic}, {0.006693, 0.182426, 0.377541, 0.5, 0.622459, 0.817574, 0.999089}},
                {{loggy}, {-0.986614, -0.635149, -0.244919, 0, 0.244919, 0.635149, 0.998178}},
                {{relu}, {0, 0, 0, 0, 0.5, 1.5, 7}},
                {{relu6}, {0, 0, 0, 0, 0.5, 1.5, 6}},
                {{elu}, {-0.993262, -0.77687, -0.393469, 0, 0.5, 1.5, 7}},
                {{selu}, {-1.746253, -1.365814, -0.691758, 0, 0.52535, 1.576051, 7.354907}},
                {{gelu_tanh}, {0, -0.100429, -0.154286, 0, 0.345714, 1.399571, 7}},
                {{relie}, {-0.05, -0.015, -0.005, 0, 0.5, 1.5, 7}},
                {{ramp}, {-0.5, -0.15, -0.05, 0, 0.55, 1.65, 7.7}},
                {{leaky}, {-0.5, -0.15, -0.05, 0, 0.5, 1.5, 7}},
                {{revleaky}, {-0.5, -0.15, -0.05, 0, 0.5, 1.5, 7}},
                {{tanh}, {-0.999909, -0.905148, -0.462117, 0, 0.462117, 0.905148, 0.999998}},
                {{plse}, {-0.01, 0.3125, 0.4375, 0.5, 0.5625, 0.6875, 1.03}},
                {{stair}, {-3, -1, -0.5, 0, 0, 0.5, 3}},
                {{hardtan}, {-1, -1, -0.5, 0, 0.5, 1, 1}},
                {{lhtan}, {-0.005, -0.0015, -0.0005, 0, 0.5, 1.0005, 1.006}},
                {{swish}, {-0.033464, -0.273638, -0.18877, 0, 0.31123, 1.226362, 6.993623}},
                {{mish}, {-0.033576, -0.2981, -0.220744, 0, 0.375245, 1.403378, 6.999988}},
                {{hard_mish}, {0, -0.375, -0.375, 0, 0.5, 1.5, 7}}});
}

TEST(Darknet, IsStableAtTheExtremes) {
  using enum activation_func;
  const host_tensor x = floats({4}, {-inf, -1e4, 1e4, inf});
  // The slopes far to the left and to the right.
  const std::vector<std::tuple<activation_func, double, double>> cases{
      {identity, 1, 1}, {logistic, 0, 0},    {loggy, 0, 0},         {tanh, 0, 0},      {relu, 0, 1},
      {relu6, 0, 0},    {leaky, 0.1, 1},     {revleaky, 0.1, 1},    {relie, 0.01, 1},  {ramp, 0.1, 1.1},
      {elu, 0, 1},      {selu, 0, 1.050701}, {gelu, 0, 1},          {gelu_tanh, 0, 1}, {plse, 0.01, 0.01},
      {stair, 0, 0},    {hardtan, 0, 0},     {lhtan, 0.001, 0.001}, {swish, 0, 1},     {mish, 0, 1},
      {hard_mish, 0, 1}};
  for (const auto& [function, left, right] : cases) {
    SCOPED_TRACE(row_of(function).name);
    EXPECT_TRUE(gives(activation_grad{function}, {floats({4}, {1, 1, 1, 1}), x},
                      floats({4}, {left, left, right, right})));
    const std::vector<double> y = evaluate(activation{function}, {&x, 1}).reals();
    EXPECT_TRUE(y[0] <= y[1] && y[1] <= y[2] && y[2] <= y[3] && std::isfinite(y[1]) && std::isfinite(y[2]));
  }
}

TEST(Darknet, NormalisesAcrossChannels) {
  using enum activation_func;
  const double epsilon = 1e-4;
  const double e = std::numbers::e;
  const host_tensor x = floats({5, 2}, {1, 3, -10, -11, 1e4, -1e4, inf, 0, -inf, 0});
  const double one = 1 / (1 + epsilon);
  EXPECT_TRUE(gives(activation{normalize_channels}, {x},
                    floats({5, 2}, {1 / (4 + epsilon), 3 / (4 + epsilon), 0, 0, 1, 0, 1, 0, 0, 0})));
  const double high = epsilon + e + std::exp(3);
  const double low = epsilon + std::exp(-10) + std::exp(-11);
  EXPECT_TRUE(gives(activation{normalize_channels_softmax}, {x},
                    floats({5, 2}, {e / high, std::exp(3) / high, std::exp(-10) / low, std::exp(-11) / low, 1,
                                    0, 1, 0, 0, one})));
  const double first = epsilon + 1 + std::exp(-2);
  const double second = epsilon + 1 + 1 / e;
  EXPECT_TRUE(gives(
      activation{normalize_channels_softmax_maxval}, {x},
      floats({5, 2}, {std::exp(-2) / first, 1 / first, 1 / second, 1 / e / second, one, 0, one, 0, 0, one})));
}

TEST(Derivative, OfEachRowMatchesFiniteDifferences) {
  for (const activation_func function : all_activation_funcs()) {
    const function_row& row = row_of(function);
    const std::optional<activation_func> derivative = derivative_of(function);
    ASSERT_EQ(derivative.has_value(), row.on_reals != nullptr && !row.gives_boolean) << row.name;
    if (!derivative) continue;
    // None of these lies on a kink or next to a pole.
    for (int place = -40; place < 40; ++place) {
      const double x = 0.2 * place + 0.07;
      const double expected = (row.on_reals(x + 1e-6, 0.7, 1.3) - row.on_reals(x - 1e-6, 0.7, 1.3)) / 2e-6;
      if (std::isnan(expected)) continue;
      EXPECT_NEAR(row_of(*derivative).on_reals(x, 0.7, 1.3), expected,
                  1e-6 * std::max(1.0, std::abs(expected)))
          << row.name << " at " << x;
    }
  }
  EXPECT_THAT(inferring(activation_grad{activation_func::is_nan}, {{f32, {}}, {f32, {}}}),
              throws("is_nan has no derivative"));
}

TEST(Derivative, AcrossChannelsMatchesFiniteDifferences) {
  using enum activation_func;
  const host_tensor x = floats({1, 3, 2}, {0.5, -9, 2, -10, -1, -8.5});
  for (const activation_func function :
       {normalize_channels, normalize_channels_softmax, normalize_channels_softmax_maxval}) {
    expect_gradient(activation{function}, activation_grad{function}, x,
                    floats(x.shape(), {1, -2, 0.5, 1, 3, 2}));
  }
  // A single channel gives a constant, so the shift's share must cancel what epsilon leaves.
  EXPECT_TRUE(gives(activation_grad{normalize_channels_softmax_maxval},
                    {floats({1, 1}, {1}), floats({1, 1}, {3})}, floats({1, 1}, {0})));
}

TEST(GatedActivation, PairsTheHalvesOfEachRow) {
  using enum eltwise_mode;
  const host_tensor x = counting({2, 4});
  const std::vector<std::pair<eltwise_mode, std::vector<double>>> cases{{prod, {3, 8, 35, 48}},
                                                                        {sum, {4, 6, 12, 14}},
                                                                        {sub, {-2, -2, -2, -2}},
                                                                        {div, {1.0 / 3, 0.5, 5.0 / 7, 0.75}}};
  for (const auto& [mode, expected] : cases) {
    EXPECT_TRUE(gives(gated_activation{mode}, {x}, floats({2, 2}, expected)));
    expect_gradient(gated_activation{mode}, gated_activation_grad{mode}, x, floats({2, 2}, {1, -2, 0.5, 3}));
  }
  EXPECT_THAT(inferring(gated_activation{}, {{f32, {3}}}), throws("an even one"));
  EXPECT_THAT(inferring(gated_activation{max}, {{f32, {2}}}), throws("prod, sum, sub or div"));
}

TEST(Activation, GivesOnnxValues) {
  using enum activation_func;
  expect_table({-inf, -2.5, -0.5, 1.5, inf}, {{{sign}, {-1, -1, -1, 1, 1}},
                                              {{round}, {-inf, -2, 0, 2, inf}},
                                              {{gelu}, {0, -0.0155242, -0.1542688, 1.3997892, inf}},
                                              {{scaled_elu, 2, 3}, {-6, -5.50749, -2.360816, 4.5, inf}},
                                              {{celu, 2}, {-2, -1.4269904, -0.4423984, 1.5, inf}},
                                              {{softsign}, {-1, -2.5 / 3.5, -1.0 / 3, 0.6, 1}},
                                              {{thresholded_relu, 1.5}, {0, 0, 0, 0, inf}},
                                              {{shrink, 0.5, 1}, {-inf, -1.5, 0, 0.5, inf}}});
  EXPECT_TRUE(gives(activation{is_inf}, {floats({4}, {-inf, nan, 3e38, inf})}, booleans({1, 0, 0, 1})));
  EXPECT_TRUE(gives(activation{bit_not}, {of(u8, {2}, {0, 254})}, of(u8, {2}, {255, 1})));
}

TEST(Eltwise, GivesRemaindersAndBits) {
  using enum eltwise_mode;
  for (const data_types type : {f32, i32}) {
    const std::vector inputs{of(type, {4}, {7, -7, 7, -6}), of(type, {4}, {3, 3, -3, 3})};
    EXPECT_TRUE(gives(eltwise{mod}, inputs, of(type, {4}, {1, 2, -2, 0})));
    EXPECT_TRUE(gives(eltwise{fmod}, inputs, of(type, {4}, {1, -1, 1, 0})));
    EXPECT_TRUE(gives(eltwise{prelu}, inputs, of(type, {4}, {7, -21, 7, -18})));
    EXPECT_TRUE(gives(eltwise{right}, inputs, inputs[1]));
  }
  EXPECT_TRUE(gives(eltwise{mod}, {longs({lowest}), longs({-1})}, longs({0})));
  const std::vector bits{longs({12, -8, 1, -1}), longs({10, 1, 64, -1})};
  EXPECT_TRUE(gives(eltwise{bit_and}, bits, longs({8, 0, 0, -1})));
  EXPECT_TRUE(gives(eltwise{bit_or}, bits, longs({14, -7, 65, -1})));
  EXPECT_TRUE(gives(eltwise{bit_xor}, bits, longs({6, -7, 65, 0})));
  EXPECT_TRUE(gives(eltwise{shift_left}, bits, longs({12288, -16, 0, 0})));
  EXPECT_TRUE(gives(eltwise{shift_right}, bits, longs({0, -4, 0, -1})));
  EXPECT_TRUE(gives(eltwise{not_equal}, bits, booleans({1, 1, 1, 0})));
}

TEST(Reduce, PropagatesOrSkipsNan) {
  using enum reduce_mode;
  const host_tensor x = floats({3, 3}, {-3, 4, 1, -3, nan, 4, nan, nan, nan});
  const double powers = std::exp(-3) + std::exp(4);
  const std::vector<std::pair<reduce_mode, std::vector<double>>> cases{
      {sum, {2, 1, 0}},
      {product, {-12, -12, 1}},
      {max, {4, 4, -inf}},
      {min, {-3, -3, inf}},
      {mean, {2.0 / 3, 0.5, nan}},
      {l1, {8, 7, 0}},
      {l2, {std::sqrt(26), 5, 0}},
      {sum_square, {26, 25, 0}},
      {log_sum, {std::numbers::ln2, 0, -inf}},
      {log_sum_exp, {std::log(powers + std::numbers::e), std::log(powers), -inf}}};
  for (const auto& [mode, expected] : cases) {
    EXPECT_TRUE(gives(reduce{mode, {1}, false, nan_mode::skip}, {x}, floats({3}, expected)));
    EXPECT_TRUE(gives(reduce{mode, {1}, false}, {x}, floats({3}, {expected[0], nan, nan})));
  }
}

TEST(Reduce, HandlesExtremesAndTruths) {
  using enum reduce_mode;
  EXPECT_TRUE(gives(reduce{log_sum_exp, {1}, false}, {floats({3, 2}, {-inf, -inf, 1e4, 1e4, inf, 0})},
                    floats({3}, {-inf, 1e4 + std::numbers::ln2, inf})));
  EXPECT_TRUE(gives(reduce{log_sum_exp}, {floats({0}, {})}, floats({1}, {-inf})));
  EXPECT_TRUE(gives(reduce{l2}, {of(f16, {2}, {3000, 4000})}, of(f16, {1}, {5000})));
  EXPECT_TRUE(gives(reduce{l1, {0}}, {of(i32, {1}, {-3})}, of(i32, {1}, {3})));
  const host_tensor x = of(i32, {3, 2}, {0, 0, 0, 256, -1, 2});
  EXPECT_TRUE(gives(reduce{any, {1}, false}, {x}, booleans({0, 1, 1})));
  EXPECT_TRUE(gives(reduce{all, {1}, false}, {x}, booleans({0, 0, 1})));
}

TEST(ArgReduce, BreaksTiesAndMeetsNan) {
  using enum reduce_mode;
  const host_tensor x = floats({4, 3}, {2, 5, 5, 1, nan, nan, nan, nan, nan, -inf, -inf, -inf});
  EXPECT_TRUE(gives(arg_reduce{max, {1}, false}, {x}, longs({1, 1, 0, 0})));
  EXPECT_TRUE(gives(arg_reduce{max, {1}, false, nan_mode::propagate, true}, {x}, longs({2, 2, 2, 2})));
  EXPECT_TRUE(gives(arg_reduce{min, {-1}, false, nan_mode::skip}, {x}, longs({0, 0, -1, 0})));
  EXPECT_TRUE(gives(arg_reduce{min, {-1}, false, nan_mode::skip, true}, {x}, longs({0, 0, -1, 2})));
  EXPECT_TRUE(gives(arg_reduce{}, {longs({highest - 1, highest})}, longs({1})));
  EXPECT_TRUE(
      gives(arg_reduce{max, {0, 2}, false}, {of(u8, {2, 2, 2}, {0, 0, 0, 9, 7, 0, 0, 0})}, longs({2, 1})));
  EXPECT_THAT(inferring(arg_reduce{max, {1}}, {{f32, {2, 0}}}), throws("no elements"));
}

TEST(TopK, IsStableAndPutsNanOnTop) {
  const host_tensor x = floats({5}, {1, nan, 3, 1, inf});
  EXPECT_TRUE(gives(top_k{.k = 4}, {x}, longs({1, 4, 2, 0})));
  EXPECT_TRUE(gives(top_k{.k = 5, .largest = false}, {x}, longs({0, 3, 2, 4, 1})));
  EXPECT_TRUE(gives(top_k{.axis = 0}, {of(i8, {2, 2}, {1, 4, 2, 3})}, of(i64, {1, 2}, {1, 0})));
  EXPECT_THAT(inferring(top_k{.k = 6}, {x.description()}), throws("allows 0 to 5"));
}

TEST(CumulativeSum, RunsEitherWay) {
  for (const data_types type : {f32, i32}) {
    const host_tensor x = counting({2, 3}, type);
    EXPECT_TRUE(gives(cumulative_sum{}, {x}, of(type, {2, 3}, {1, 3, 6, 4, 9, 15})));
    EXPECT_TRUE(gives(cumulative_sum{1, true, true}, {x}, of(type, {2, 3}, {5, 3, 0, 11, 6, 0})));
    EXPECT_TRUE(gives(cumulative_sum{0, true}, {x}, of(type, {2, 3}, {0, 0, 0, 1, 2, 3})));
  }
}

}  // namespace
}  // namespace clinfer::ops
