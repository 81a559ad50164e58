// Element-wise primitives, reductions and normalisations.
#include <cmath>
#include <numbers>

#include "ops/functions.hpp"
#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

TEST(Activation, GivesKnownValuesAndLimits) {
  using enum activation_func;
  const host_tensor x = floats({7}, {-inf, -1e4, -1, 0.5, 4, 1e4, inf});
  const std::vector<std::pair<activation, std::vector<double>>> cases{
      {{identity}, {-inf, -1e4, -1, 0.5, 4, 1e4, inf}},
      {{linear, 2, 1}, {-inf, -19999, -1, 2, 9, 20001, inf}},
      {{relu}, {0, 0, 0, 0.5, 4, 1e4, inf}},
      {{relu6}, {0, 0, 0, 0.5, 4, 6, 6}},
      {{relu_negative_slope, 0.25}, {-inf, -2500, -0.25, 0.5, 4, 1e4, inf}},
      {{relu_negative_slope, 0}, {0, 0, 0, 0.5, 4, 1e4, inf}},
      {{clamp, -2, 3}, {-2, -2, -1, 0.5, 3, 3, 3}},
      {{clamp, 3, 2}, {2, 2, 2, 2, 2, 2, 2}},
      {{logistic}, {0, 0, 0.2689414, 0.6224593, 0.9820138, 1, 1}},
      {{tanh}, {-1, -1, -0.7615942, 0.4621172, 0.9993293, 1, 1}},
      {{swish}, {0, 0, -0.2689414, 0.3112297, 3.9280552, 1e4, inf}},
      {{mish}, {0, 0, -0.3034015, 0.3752452, 3.9974128, 1e4, inf}},
      {{hard_sigmoid, 0.2F, 0.5}, {0, 0, 0.3, 0.6, 1, 1, 1}},
      {{hard_swish}, {0, 0, -1.0 / 3, 3.5 / 12, 4, 1e4, inf}},
      {{softplus}, {0, 0, 0.3132617, 0.9740770, 4.0181499, 1e4, inf}},
      {{abs}, {inf, 1e4, 1, 0.5, 4, 1e4, inf}},
      {{negative}, {inf, 1e4, 1, -0.5, -4, -1e4, -inf}},
      {{square}, {inf, 1e8, 1, 0.25, 16, 1e8, inf}},
      {{sqrt}, {nan, nan, nan, std::numbers::sqrt2 / 2, 2, 100, inf}},
      {{reciprocal}, {0, -1e-4, -1, 2, 0.25, 1e-4, 0}},
      {{exp}, {0, 0, 0.3678794, 1.6487213, 54.59815, inf, inf}},
      {{log}, {nan, nan, nan, -std::numbers::ln2, 1.3862944, 9.2103404, inf}},
      {{erf}, {-1, -1, -0.8427008, 0.5204999, 1, 1, 1}},
      {{floor}, {-inf, -1e4, -1, 0, 4, 1e4, inf}},
      {{ceil}, {-inf, -1e4, -1, 1, 4, 1e4, inf}},
  };
  for (const auto& [operation, expected] : cases) {
    EXPECT_TRUE(gives(operation, {x}, floats({7}, expected))) << row_of(operation.function).name;
  }
  EXPECT_TRUE(gives(activation{is_nan}, {floats({3}, {nan, inf, 0})}, booleans({1, 0, 0})));
  EXPECT_TRUE(gives(activation{logical_not}, {booleans({1, 0})}, booleans({0, 1})));
  EXPECT_EQ(expand_fully(activation{identity}, {x}).steps, "");
}

TEST(Activation, WrapsIntegers) {
  using enum activation_func;
  const host_tensor x = longs({lowest, -3, 5});
  EXPECT_TRUE(gives(activation{abs}, {x}, longs({lowest, 3, 5})));
  EXPECT_TRUE(gives(activation{negative}, {x}, longs({lowest, 3, -5})));
  EXPECT_TRUE(gives(activation{square}, {x}, longs({0, 9, 25})));
  EXPECT_TRUE(gives(activation{relu}, {x}, longs({0, 0, 5})));
  EXPECT_TRUE(gives(activation{square}, {of(u8, {}, {17})}, of(u8, {}, {33})));
}

TEST(Functions, PropagateNan) {
  for (const activation_func function : all_activation_funcs()) {
    const function_row& row = row_of(function);
    EXPECT_TRUE(row.gives_boolean || row.on_reals == nullptr || std::isnan(row.on_reals(nan, 0.5, 2)))
        << row.name;
  }
  for (const eltwise_mode mode : all_eltwise_modes()) {
    const function_row& row = row_of(mode);
    if (row.on_reals == nullptr || mode == eltwise_mode::prelu || mode == eltwise_mode::right) continue;
    EXPECT_TRUE(row.gives_boolean ||
                (std::isnan(row.on_reals(nan, 2, 0)) && std::isnan(row.on_reals(2, nan, 0))))
        << row.name;
  }
}

template <class Key>
void expect_complete(const std::vector<Key>& keys) {
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const function_row& row = row_of(keys[index]);
    EXPECT_EQ(keys[index], static_cast<Key>(index)) << row.name;
    EXPECT_EQ(row.on_reals == nullptr, row.real_formula.empty()) << row.name;
    EXPECT_EQ(row.on_integers == nullptr, row.integer_formula.empty()) << row.name;
  }
  EXPECT_THAT([&] { row_of(static_cast<Key>(keys.size())); }, throws("there is no"));
}

TEST(Functions, HaveAFormulaForEachHostFunction) {
  expect_complete(all_activation_funcs());
  expect_complete(all_eltwise_modes());
}

TEST(Functions, RefuseOtherKindsOfType) {
  const value_type flag{boolean, {}};
  EXPECT_THAT(inferring(activation{activation_func::tanh}, {{i32, {}}}),
              throws("tanh takes floats, but got i32"));
  EXPECT_THAT(inferring(activation{activation_func::logical_not}, {{f32, {}}}),
              throws("logical_not takes booleans, but got f32"));
  EXPECT_THAT(inferring(eltwise{}, {flag, flag}), throws("sum takes floats or integers, but got boolean"));
  EXPECT_THAT(inferring(eltwise{eltwise_mode::pow}, {{f32, {}}, flag}), throws("but got boolean"));
}

TEST(Eltwise, ComputesEachModeOnFloatsAndIntegers) {
  using enum eltwise_mode;
  const std::vector<std::pair<eltwise_mode, std::vector<double>>> cases{
      {sum, {8, -3, 4}}, {sub, {4, -9, 0}},       {prod, {12, -18, 4}}, {div, {3, -2, 1}},
      {max, {6, 3, 2}},  {min, {2, -6, 2}},       {pow, {36, -216, 4}}, {equal, {0, 0, 1}},
      {less, {0, 1, 0}}, {less_equal, {0, 1, 1}}, {greater, {1, 0, 0}}, {greater_equal, {1, 0, 1}},
  };
  for (const data_types type : {f16, f32, i32, i64}) {
    for (const auto& [mode, expected] : cases) {
      const bool compares = mode >= equal;
      EXPECT_TRUE(gives(eltwise{mode}, {of(type, {3}, {6, -6, 2}), of(type, {3}, {2, 3, 2})},
                        of(compares ? boolean : type, {3}, expected)))
          << row_of(mode).name;
    }
  }
}

TEST(Eltwise, ComputesOnBooleans) {
  using enum eltwise_mode;
  const std::vector inputs{booleans({0, 0, 1, 1}), booleans({0, 1, 0, 1})};
  EXPECT_TRUE(gives(eltwise{logical_and}, inputs, booleans({0, 0, 0, 1})));
  EXPECT_TRUE(gives(eltwise{logical_or}, inputs, booleans({0, 1, 1, 1})));
  EXPECT_TRUE(gives(eltwise{logical_xor}, inputs, booleans({0, 1, 1, 0})));
  EXPECT_TRUE(gives(eltwise{equal}, inputs, booleans({1, 0, 0, 1})));
}

TEST(Eltwise, KeepsIntegersExactAndNeverTraps) {
  using enum eltwise_mode;
  EXPECT_TRUE(gives(eltwise{div}, {longs({-7, lowest}), longs({2, -1})}, longs({-3, lowest})));
  for (const eltwise_mode mode : {div, mod, eltwise_mode::fmod})
    EXPECT_THAT([&] { evaluate(eltwise{mode}, std::vector{longs({5}), longs({0})}); },
                throws("divided by zero"));
  EXPECT_THAT([&] { evaluate(eltwise{pow}, std::vector{longs({0}), longs({-1})}); },
              throws("divided by zero"));
  EXPECT_TRUE(gives(eltwise{sum}, {longs({highest, highest}), longs({1, -1})}, longs({lowest, highest - 1})));
  EXPECT_TRUE(gives(eltwise{less}, {longs({highest - 1}), longs({highest})}, booleans({1})));
  EXPECT_TRUE(gives(eltwise{pow},
                    {longs({3, 0, 2, -1, -1, 1, 0, 2}), longs({39, 0, -1, -3, lowest, -2, 5, 64})},
                    longs({4052555153018976267, 1, 0, -1, 1, 1, 0, 0})));
}

TEST(Eltwise, BroadcastsAndCombinesFromTheLeft) {
  const std::vector inputs{floats({2, 1}, {10, 20}), counting({3}, f16), floats({}, {0.5})};
  EXPECT_TRUE(gives(eltwise{eltwise_mode::sub}, inputs, floats({2, 3}, {8.5, 7.5, 6.5, 18.5, 17.5, 16.5})));
  const host_tensor large = of(f16, {}, {60000});
  EXPECT_TRUE(gives(eltwise{}, {large, large, of(f16, {}, {-60000})}, large));
}

TEST(Eltwise, PowHasTheTypeOfItsBase) {
  const eltwise power{eltwise_mode::pow};
  EXPECT_TRUE(gives(power, {of(f16, {2}, {-1, 0.5}), of(i32, {2}, {2049, -2})}, of(f16, {2}, {-1, 4})));
  EXPECT_TRUE(gives(power, {of(f16, {}, {9}), floats({}, {0.5})}, of(f16, {}, {3})));
  EXPECT_TRUE(gives(power, {of(i32, {2}, {10, 3}), floats({2}, {0.5, 6})}, of(i32, {2}, {3, 729})));
  EXPECT_TRUE(gives(power, {of(u8, {2}, {2, 3}), longs({256, -1})}, of(u8, {2}, {0, 0})));
}

TEST(Eltwise, PowByASmallConstantMultiplies) {
  const eltwise power{eltwise_mode::pow};
  const host_tensor x = floats({2}, {-2, -inf});
  const auto steps = [&](double exponent) {
    return expand_fully(power, {x, floats({}, {exponent})}, 1).steps;
  };
  EXPECT_EQ(steps(1), "");
  EXPECT_EQ(steps(2), "square");
  EXPECT_EQ(steps(3), "square prod");
  EXPECT_EQ(steps(4), "pow");
  EXPECT_TRUE(gives(power, {x, longs({3})}, floats({2}, {-8, -inf})));
  EXPECT_TRUE(gives(power, {x, floats({}, {0.5})}, floats({2}, {nan, inf})));
  EXPECT_TRUE(gives(power, {x, floats({1, 1}, {2})}, floats({1, 2}, {4, inf})));
}

TEST(Eltwise, RefusesWhatDoesNotFit) {
  const value_type x{i32, {2, 3}};
  EXPECT_THAT(inferring(eltwise{}, {x}), throws("eltwise takes 2 or more inputs, but has 1"));
  EXPECT_THAT(inferring(eltwise{eltwise_mode::less}, {x, x, x}), throws("less takes 2 inputs, but has 3"));
  EXPECT_THAT(inferring(eltwise{}, {x, {i64, {}}}), throws("one type, but got i32 and i64"));
  EXPECT_THAT(inferring(eltwise{}, {x, {i32, {2}}}), throws("the shapes 2x3 and 2 do not broadcast"));
}

TEST(Select, BroadcastsAllThreeInputs) {
  const host_tensor condition = of(boolean, {2, 1}, {1, 0});
  EXPECT_TRUE(gives(select{}, {condition, counting({2}, f16), floats({}, {-inf})},
                    floats({2, 2}, {1, 2, -inf, -inf})));
  EXPECT_TRUE(gives(select{}, {booleans({0, 1}), longs({highest - 1}), longs({3})}, longs({3, highest - 1})));
  EXPECT_THAT(inferring(select{}, {{u8, {}}, {f32, {}}, {f32, {}}}),
              throws("the condition is u8, but should be boolean"));
}

TEST(Reorder, SaturatesFloatsAndWrapsIntegers) {
  EXPECT_TRUE(gives(reorder{i8}, {floats({4}, {-1.9, 300, -inf, nan})}, of(i8, {4}, {-1, 127, -128, 0})));
  EXPECT_TRUE(gives(reorder{u8}, {longs({-1, 258})}, of(u8, {2}, {255, 2})));
  EXPECT_TRUE(gives(reorder{boolean}, {floats({2}, {0, 0.25})}, booleans({0, 1})));
}

TEST(Reorder, StaysEvenWhenItChangesNothing) {
  EXPECT_EQ(expand_fully(reorder{}, {counting({2})}).steps, "reorder");
  EXPECT_EQ(expand_fully(reorder{}, {counting({0})}).steps, "reorder");
  EXPECT_THAT(inferring(reorder{.format = format::byxf}, {{f32, {2, 3}}}), throws("byxf"));
}

TEST(Reduce, CombinesAlongAxes) {
  using enum reduce_mode;
  for (const data_types type : {f32, i32}) {
    const host_tensor x = counting({2, 3}, type);
    EXPECT_TRUE(gives(reduce{sum, {0}}, {x}, of(type, {1, 3}, {5, 7, 9})));
    EXPECT_TRUE(gives(reduce{product, {-1}, false}, {x}, of(type, {2}, {6, 120})));
    EXPECT_TRUE(gives(reduce{max, {1, 0}}, {x}, of(type, {1, 1}, {6})));
    EXPECT_TRUE(gives(reduce{min, {1}}, {x}, of(type, {2, 1}, {1, 4})));
    EXPECT_TRUE(gives(reduce{mean, {}, false}, {x}, of(type, {}, {3.5})));
  }
  EXPECT_TRUE(gives(reduce{max, {1}}, {floats({2, 2}, {nan, 1, 1, nan})}, floats({2, 1}, {nan, nan})));
  EXPECT_TRUE(gives(reduce{min, {1}}, {of(boolean, {2, 2}, {1, 1, 0, 1})}, of(boolean, {2, 1}, {1, 0})));
}

TEST(Reduce, MeanOfNoIntegersIsZero) {
  EXPECT_TRUE(gives(reduce{reduce_mode::mean}, {of(i32, {0}, {})}, of(i32, {1}, {0})));
}

TEST(Reduce, MeanSurvivesASumBeyondItsType) {
  const reduce mean{reduce_mode::mean};
  EXPECT_TRUE(gives(mean, {of(f16, {2}, {60000, 40000})}, of(f16, {1}, {50000})));
  EXPECT_TRUE(gives(mean, {of(i8, {2}, {-100, -121})}, of(i8, {1}, {-110})));
}

TEST(Reduce, OverNothingGivesItsStart) {
  using enum reduce_mode;
  const auto over_nothing = [](reduce_mode mode, data_types type, double expected) {
    return gives(reduce{mode, {1}, false}, {counting({2, 0}, type)}, of(type, {2}, {expected, expected}));
  };
  EXPECT_TRUE(over_nothing(sum, f32, 0));
  EXPECT_TRUE(over_nothing(product, i32, 1));
  EXPECT_TRUE(over_nothing(max, f16, -inf));
  EXPECT_TRUE(over_nothing(max, i8, -128));
  EXPECT_TRUE(over_nothing(max, boolean, 0));
  EXPECT_TRUE(over_nothing(min, u8, 255));
  EXPECT_TRUE(over_nothing(min, boolean, 1));
  EXPECT_TRUE(over_nothing(mean, f32, nan));
  EXPECT_TRUE(over_nothing(mean, i32, 0));
  EXPECT_TRUE(gives(reduce{min}, {longs({})}, longs({highest})));
}

TEST(Reduce, SkipsAxesOfSizeOne) {
  EXPECT_EQ(expand_fully(reduce{reduce_mode::mean, {1}}, {counting({2, 1})}).steps, "");
  EXPECT_EQ(expand_fully(reduce{reduce_mode::sum, {}, false}, {counting({2, 1})}).steps, "reduce reshape");
}

TEST(Reduce, RefusesWhatDoesNotFit) {
  const value_type x{f32, {2, 3}};
  EXPECT_THAT(inferring(reduce{.axes = {2}}, {x}), throws("axis 2 is out of range: rank 2 allows -2 to 1"));
  EXPECT_THAT(inferring(reduce{.axes = {1, -1}}, {x}), throws("axis 1 is repeated in [1, -1]"));
  EXPECT_THAT(inferring(reduce{}, {{boolean, {2}}}), throws("only max, min, any and all reduce booleans"));
}

TEST(Softmax, NormalisesAlongItsAxis) {
  const double log3 = std::log(3);
  const host_tensor x = floats({2, 2}, {0, log3, 0, 0});
  EXPECT_TRUE(gives(softmax{}, {x}, floats({2, 2}, {0.25, 0.75, 0.5, 0.5})));
  EXPECT_TRUE(gives(softmax{0}, {x}, floats({2, 2}, {0.5, 0.75, 0.5, 0.25})));
  EXPECT_EQ(expand_fully(softmax{}, {x}).steps, "reduce sub exp reduce div");
  EXPECT_THAT(inferring(softmax{}, {{i32, {2}}}), throws("softmax takes floats, but got i32"));
  EXPECT_THAT(inferring(softmax{}, {{f32, {}}}), throws("a scalar has no axes"));
}

TEST(Softmax, IsStableAtExtremes) {
  const double half = -std::numbers::ln2;
  const host_tensor x = floats({4}, {1e4, -1e4, 1e4, -inf});
  EXPECT_TRUE(gives(softmax{}, {x}, floats({4}, {0.5, 0, 0.5, 0})));
  EXPECT_TRUE(gives(softmax{.logarithm = true}, {x}, floats({4}, {half, half - 2e4, half, -inf})));
  EXPECT_TRUE(gives(softmax{}, {floats({2, 2}, {-inf, -inf, 1, nan})}, floats({2, 2}, {nan, nan, nan, nan})));
}

TEST(Softmax, SumsMoreTermsThanF16Holds) {
  constexpr std::int64_t size = 65536;
  const std::vector expected(size, -16 * std::numbers::ln2);
  EXPECT_TRUE(gives(softmax{.logarithm = true}, {host_tensor(f16, {size})}, of(f16, {size}, expected)));
}

TEST(BatchNorm, NormalisesEachFeature) {
  const batch_norm operation{.epsilon = 1};
  std::vector inputs{counting({1, 2, 2}), floats({2}, {1, 2}), floats({2}, {3, 15})};
  EXPECT_TRUE(gives(operation, inputs, floats({1, 2, 2}, {0, 0.5, 0.25, 0.5})));
  inputs.push_back(floats({2}, {2, -4}));
  EXPECT_TRUE(gives(operation, inputs, floats({1, 2, 2}, {0, 1, -1, -2})));
  inputs.push_back(of(f16, {2}, {10, 20}));
  EXPECT_TRUE(gives(operation, inputs, floats({1, 2, 2}, {10, 11, 19, 18})));
  EXPECT_EQ(expand_fully(operation, inputs, 1).steps, "prod sum");
}

TEST(BatchNorm, ComputesInF32) {
  const std::vector inputs{of(f16, {1, 1}, {60000}), of(f16, {1}, {59968}), of(f16, {1}, {0.0625})};
  EXPECT_TRUE(gives(batch_norm{.epsilon = 0}, inputs, of(f16, {1, 1}, {128})));
}

TEST(BatchNorm, RefusesWhatDoesNotFit) {
  const value_type data{f32, {1, 2}};
  const value_type two{f32, {2}};
  EXPECT_THAT(inferring(batch_norm{}, {data, two, {f32, {3}}}),
              throws("the variance has shape 3, but should be a vector of 2"));
  EXPECT_THAT(inferring(batch_norm{}, {two, two, two}), throws("needs a batch and a feature axis"));
  EXPECT_THAT(inferring(batch_norm{-1}, {data, two, two}), throws("epsilon is -1"));
}

}  // namespace
}  // namespace clinfer::ops
