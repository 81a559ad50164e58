// The rewrites of what exporters write for decoders. Each plan's graph is run on the host, also at other
// sizes than it was made for, and held to the reference of the graph as it was written.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/memory_state.hpp"
#include "core/symbol_table.hpp"
#include "passes/passes.hpp"
#include "support/harness.hpp"

namespace clinfer::test::decoders {
namespace {

using enum activation_func;
using enum eltwise_mode;
using testing::SizeIs;

constexpr double lowest = std::numeric_limits<float>::lowest();
constexpr std::int64_t depth = 4;

// The axes that `varying` lists have a symbol each.
class planned {
 public:
  explicit planned(const test_case& subject,
                   const std::map<primitive_id, std::vector<std::size_t>>& varying = {})
      : outputs_(subject.description().get_output_ids()) {
    std::vector<passes::plan_input> inputs;
    for (const primitive_id& id : subject.description().get_input_ids()) {
      const host_tensor& values = subject.inputs().at(id);
      value_type formula = values.description();
      for (const std::size_t axis : varying.contains(id) ? varying.at(id) : std::vector<std::size_t>()) {
        formula.shape[axis] = symbols_.add_symbol(id, values.shape()[axis], 2);
        places_.emplace_back(id, axis);
      }
      inputs.push_back({.description = to_memory(values).get_layout(), .varying = formula});
    }
    std::vector<passes::plan_output> wanted;
    wanted.reserve(outputs_.size());
    for (const primitive_id& id : outputs_) wanted.push_back({id});
    network_ =
        passes::compile_graph(from_topology(subject.description(), outputs_), {.device = {},
                                                                               .weights = {},
                                                                               .inputs = inputs,
                                                                               .outputs = wanted,
                                                                               .observer = only_verifying,
                                                                               .symbols = &symbols_});
    expect_right_for(subject);
  }

  void expect_right_for(const test_case& subject) const {
    std::vector<std::int64_t> symbols;
    symbols.reserve(places_.size());
    for (const auto& [id, axis] : places_) symbols.push_back(subject.inputs().at(id).shape()[axis]);
    const std::optional<size_values> sizes = symbols_.evaluate(symbols);
    ASSERT_TRUE(sizes) << testing::PrintToString(symbols_.guards(symbols));
    std::vector<host_tensor> values;
    values.reserve(network_.size());
    for (const node& each : network_.nodes) values.push_back(value_of(each, subject, *sizes, values));
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const host_tensor& result = values[network_.outputs[index]];
      EXPECT_TRUE(is_close(result, subject.expected(outputs_[index]), result.type()));
    }
  }

  template <class Primitive>
  std::vector<node> all() const {
    std::vector<node> found;
    std::ranges::copy_if(network_.nodes, std::back_inserter(found),
                         [](const node& each) { return each.is<Primitive>(); });
    return found;
  }

  tensor input_shape(const node& reader, std::size_t input) const {
    return network_[reader.inputs.at(input)].value.shape.example();
  }

 private:
  static host_tensor value_of(const node& which, const test_case& subject, const size_values& sizes,
                              const std::vector<host_tensor>& earlier) {
    if (const auto* input = std::get_if<input_node>(&which.kind))
      return subject.inputs().at(subject.description().get_input_ids()[input->index]);
    if (which.constant() != nullptr) return *which.constant();
    if (which.table() != nullptr) return ops::tabulate(*which.table(), which.value, sizes);
    std::vector<host_tensor> inputs;
    inputs.reserve(which.inputs.size());
    for (const node_id input : which.inputs) inputs.push_back(earlier[input]);
    return ops::bind_and_evaluate(*which.operation(), inputs);
  }

  std::vector<primitive_id> outputs_;
  std::vector<std::pair<primitive_id, std::size_t>> places_;
  symbol_table symbols_;
  graph network_;
};

// Four heads of queries over two of keys, for two batch items of which the second starts with padding.
struct layer : test_case {
  layer(std::int64_t tokens, std::int64_t earlier)
      : queries(input({2, 4, tokens, depth})),
        news(input({2, 2, tokens, depth})),
        past(input({2, 2, earlier, depth})),
        flags(input(padding_flags(earlier + tokens, earlier + (tokens > 1 ? 1 : 0)))),
        present(add(concatenation{2}, {past, news})),
        keys(size(present, 2)),
        key(counting(keys)),
        query(add(unsqueeze{{1}}, {add(sum, {counting(size(queries, 2)), size(past, 2)})})) {}

  static host_tensor padding_flags(std::int64_t length, std::int64_t padded) {
    host_tensor flags(i64, {2, length});
    for (std::int64_t place = 0; place < 2 * length; ++place)
      flags.set_real(place, place < length || place >= length + padded ? 1 : 0);
    return flags;
  }

  primitive_id real(double number) { return constant(of(f32, {}, {number})); }
  primitive_id whole(double number) { return constant(of(i64, {1}, {number})); }
  primitive_id size(const primitive_id& of_what, std::int64_t axis) {
    return add(crop{{axis}, {axis + 1}}, {add(shape_of{}, {of_what})});
  }
  primitive_id counting(const primitive_id& count) { return add(range{}, {whole(0), count, whole(1)}); }
  primitive_id list(const std::vector<primitive_id>& sizes) { return add(concatenation{0}, sizes); }
  primitive_id where(const primitive_id& test, const primitive_id& one, const primitive_id& other) {
    return add(select{}, {test, one, other});
  }

  // As transformers does it: by a lookup in the flattened flags.
  primitive_id is_real_token() {
    const primitive_id items = add(reshape{{2, 1, 1, 1}}, {counting(whole(2))});
    const primitive_id places = add(sum, {key, add(prod, {items, size(flags, 1)})});
    return add(gather{}, {add(reshape{{-1}}, {add(reorder{boolean}, {flags})}), places});
  }
  primitive_id is_seen() { return add(logical_and, {add(less_equal, {key, query}), is_real_token()}); }
  primitive_id is_near(double window) { return add(greater, {key, add(sub, {query, whole(window)})}); }
  primitive_id bias(const primitive_id& test, double hidden) { return where(test, real(0), real(hidden)); }

  primitive_id repeated(std::int64_t axis = 2) {
    const primitive_id copies = add(broadcast{{2, 2, 2, 1, 1}}, {add(unsqueeze{{axis}}, {present})});
    return add(reshape{{2, 4, -1, depth}}, {copies});
  }
  primitive_id scores(const primitive_id& heads) {
    return add(gemm{}, {add(prod, {queries, real(0.7)}),
                        add(prod, {add(permute{{0, 1, 3, 2}}, {heads}), real(0.6)})});
  }
  void weigh(const primitive_id& masked, const primitive_id& heads, bool is_guarded) {
    const primitive_id shares = add(softmax{}, {masked});
    output(add(gemm{}, {is_guarded ? where(add(is_nan, shares), real(0), shares) : shares, heads}));
  }
  void attend(const primitive_id& mask, bool is_guarded = false) {
    const primitive_id heads = repeated();
    weigh(add(sum, {scores(heads), mask}), heads, is_guarded);
  }

  std::map<primitive_id, std::vector<std::size_t>> varying() const {
    std::map<primitive_id, std::vector<std::size_t>> axes{{past, {2}}, {flags, {1}}};
    if (inputs().at(queries).shape()[2] > 1) axes[queries] = axes[news] = {2};
    return axes;
  }

  primitive_id queries;
  primitive_id news;
  primitive_id past;
  primitive_id flags;
  primitive_id present;
  primitive_id keys;
  primitive_id key;
  primitive_id query;
};

struct recognised {
  attention operation;
  tensor keys;
  std::optional<tensor> mask;
};

// For a past of 5. The plan must serve a longer past, and another number of tokens, too.
recognised recognise(const std::function<void(layer&)>& spell, std::int64_t tokens = 3) {
  layer first(tokens, 5);
  spell(first);
  const planned plan(first, first.varying());
  layer longer(tokens == 1 ? 1 : tokens + 3, 9);
  spell(longer);
  plan.expect_right_for(longer);
  const node found = plan.all<attention>().at(0);
  return {*found.as<attention>(), plan.input_shape(found, 1),
          found.inputs.size() > 3 ? std::optional(plan.input_shape(found, 3)) : std::nullopt};
}

TEST(DecoderAttention, ACausalMaskLeavesOneBiasForEachKey) {
  const recognised found = recognise([](layer& net) { net.attend(net.bias(net.is_seen(), -inf), true); });
  EXPECT_TRUE(found.operation.causal && found.operation.follows_past);
  EXPECT_EQ(found.operation.unseen_bias, std::nullopt);
  EXPECT_FLOAT_EQ(found.operation.scale.value(), 0.42F);
  EXPECT_EQ(found.keys, (tensor{2, 2, 8, depth}));
  EXPECT_EQ(found.mask, (tensor{2, 1, 1, 8}));
}

TEST(DecoderAttention, TheLowestFloatStillLetsPaddingSeeAllKeys) {
  const recognised found = recognise([](layer& net) { net.attend(net.bias(net.is_seen(), lowest)); });
  EXPECT_EQ(found.operation.unseen_bias, lowest);
  EXPECT_EQ(found.mask, (tensor{2, 1, 1, 8}));
}

TEST(DecoderAttention, WithoutPaddingThereIsNoMask) {
  for (const std::int64_t tokens : {1, 3}) {
    const recognised found = recognise(
        [](layer& net) { net.attend(net.bias(net.add(less_equal, {net.key, net.query}), -inf)); }, tokens);
    EXPECT_EQ(found.operation.causal, tokens > 1);
    EXPECT_EQ(found.mask, std::nullopt);
  }
}

TEST(DecoderAttention, FindsAWindowForPromptsAndTokens) {
  for (const std::int64_t tokens : {1, 3}) {
    const recognised found = recognise(
        [](layer& net) {
          net.attend(net.bias(net.add(logical_and, {net.is_near(4), net.is_seen()}), lowest));
        },
        tokens);
    EXPECT_EQ(found.operation.window, 4);
    EXPECT_EQ(found.mask, (tensor{2, 1, 1, 5 + tokens}));
  }
}

TEST(DecoderAttention, FindsASoftCapAndScoresThatAreReplaced) {
  const recognised found = recognise([](layer& net) {
    const primitive_id heads = net.repeated();
    const primitive_id capped =
        net.add(prod, {net.add(tanh, net.add(div, {net.scores(heads), net.real(0.5)})), net.real(0.5)});
    net.weigh(net.where(net.add(logical_not, net.is_seen()), net.real(-inf), capped), heads, true);
  });
  EXPECT_EQ(found.operation.soft_cap, 0.5F);
  EXPECT_TRUE(found.operation.causal);
}

TEST(DecoderAttention, AMaskThatChoosesStillHidesKeysThatAreNan) {
  for (const double hidden : {static_cast<double>(lowest), -inf}) {
    layer net(3, 5);
    const primitive_id heads = net.repeated();
    const primitive_id spoilt =
        net.where(net.add(reshape{{2, 1, -1, 1}}, {net.is_real_token()}), heads, net.real(nan));
    net.weigh(net.where(net.is_seen(), net.scores(spoilt), net.real(hidden)), heads, false);
    EXPECT_TRUE(planned(net, net.varying()).all<attention>().empty());
  }
}

TEST(DecoderAttention, ScoresThatTheGraphRoundsStayRounded) {
  layer net(3, 5);
  const primitive_id heads = net.repeated();
  const primitive_id rounded = net.add(reorder{f32}, {net.add(reorder{f16}, {net.scores(heads)})});
  net.weigh(net.add(sum, {rounded, net.bias(net.is_seen(), lowest)}), heads, false);
  EXPECT_TRUE(planned(net, net.varying()).all<attention>().empty());
}

TEST(DecoderAttention, PassesTheCastsOfAModelInHalves) {
  layer net(3, 5);
  const primitive_id heads = net.repeated();
  primitive_id shares =
      net.add(softmax{}, {net.add(sum, {net.scores(heads), net.bias(net.is_seen(), -65504)})});
  for (const data_types type : {f16, f32, f16}) shares = net.add(reorder{type}, {shares});
  net.output(net.add(gemm{}, {shares, heads}));
  EXPECT_EQ(planned(net, net.varying()).all<attention>().at(0).as<attention>()->unseen_bias, -65504);
}

// The older transformers multiply a triangle by a comparison, and write the padding into it with a scatter.
primitive_id scattered_mask(layer& net, bool reverses) {
  const primitive_id shape = net.list({net.whole(2), net.whole(1), net.size(net.queries, 2), net.keys});
  const primitive_id upper =
      net.add(triangle{.upper = true, .diagonal = 1}, {net.add(broadcast{}, {net.real(lowest), shape})});
  const primitive_id causal =
      net.add(prod, {upper, net.add(reorder{f32}, {net.add(greater, {net.key, net.query})})});
  const primitive_id both =
      net.add(sum, {causal, net.add(reorder{f32}, {net.add(unsqueeze{{1, 2}}, {net.flags})})});
  std::vector<primitive_id> places;
  for (const std::int64_t axis : {0, 1, 2, 3}) {
    std::vector<std::int64_t> along(5, 1);
    along.at(static_cast<std::size_t>(axis)) = -1;
    primitive_id counted = net.counting(net.size(causal, axis));
    if (reverses && axis == 0) counted = net.add(sub, {net.whole(1), counted});
    places.push_back(
        net.add(broadcast{}, {net.add(reshape{along}, {counted}), net.list({shape, net.whole(1)})}));
  }
  return net.add(scatter_nd{}, {causal, net.add(concatenation{4}, places),
                                net.where(net.add(equal, {both, net.real(0)}), net.real(lowest), causal)});
}

TEST(DecoderAttention, SeesThroughAScatterOnlyIfItMovesNothing) {
  const recognised found = recognise([](layer& net) { net.attend(scattered_mask(net, false)); });
  EXPECT_TRUE(found.operation.causal);
  EXPECT_EQ(found.mask, (tensor{2, 1, 1, 8}));
  EXPECT_FALSE(recognise([](layer& net) { net.attend(scattered_mask(net, true)); }).operation.causal);
}

TEST(DecoderAttention, FindsAStoredTriangleButNotAFlawedOne) {
  for (const bool is_flawed : {false, true}) {
    const recognised found = recognise([&](layer& net) {
      host_tensor lower(boolean, {16, 16});
      for (std::int64_t place = 0; place < lower.count(); ++place)
        lower.set_real(place, place % 16 <= place / 16 ? 1 : 0);
      if (is_flawed) lower.set_real(6 * 16 + 7, 1);
      const primitive_id part =
          net.add(crop{}, {net.constant(lower), net.list({net.size(net.past, 2), net.whole(0)}),
                           net.list({net.keys, net.keys})});
      net.attend(net.bias(part, lowest));
    });
    EXPECT_EQ(found.operation.causal, !is_flawed);
  }
}

TEST(DecoderAttention, SimplifiesTheMaskOfThePrimitiveToo) {
  const recognised found = recognise([](layer& net) {
    const primitive_id heads = net.repeated();
    net.output(net.add(attention{}, {net.queries, heads, heads, net.is_seen()}));
  });
  EXPECT_TRUE(found.operation.causal);
  EXPECT_EQ(found.keys, (tensor{2, 2, 8, depth}));
}

TEST(DecoderAttention, ABooleanMaskStillHidesKeysThatAreNan) {
  layer net(3, 5);
  const primitive_id heads = net.repeated();
  const primitive_id spoilt =
      net.where(net.add(reshape{{2, 1, -1, 1}}, {net.is_real_token()}), heads, net.real(nan));
  net.output(net.add(attention{}, {net.queries, spoilt, heads, net.is_seen()}));
  EXPECT_TRUE(planned(net, net.varying()).all<attention>().at(0).as<attention>()->causal);
}

TEST(DecoderAttention, OtherMasksStayMasks) {
  const std::vector<std::function<primitive_id(layer&)>> near_misses{
      [](layer& net) { return net.bias(net.is_seen(), -3); },
      [](layer& net) { return net.bias(net.add(less, {net.key, net.query}), lowest); },
      [](layer& net) { return net.bias(net.add(greater_equal, {net.key, net.query}), lowest); },
      [](layer& net) {
        return net.bias(net.add(less_equal, {net.add(sum, {net.key, net.key}), net.query}), lowest);
      },
      [](layer& net) { return net.bias(net.add(logical_or, {net.is_seen(), net.is_real_token()}), lowest); },
      // A key that is hidden twice has another bias.
      [](layer& net) {
        return net.add(sum, {net.bias(net.add(less_equal, {net.key, net.query}), -1e4),
                             net.bias(net.is_real_token(), -1e30)});
      },
  };
  for (const auto& mask : near_misses) {
    const recognised found = recognise([&](layer& net) { net.attend(mask(net)); });
    EXPECT_FALSE(found.operation.causal);
    EXPECT_EQ(found.keys, (tensor{2, 2, 8, depth}));
  }
}

TEST(DecoderAttention, ARowOfInfinitiesWithoutAGuardStaysNan) {
  layer net(3, 5);
  net.attend(net.bias(net.is_seen(), -inf));
  const std::vector<double> expected = net.expected(net.description().get_output_ids().at(0)).reals();
  EXPECT_TRUE(std::ranges::any_of(expected, [](double number) { return std::isnan(number); }));
  EXPECT_THAT(planned(net, net.varying()).all<attention>(), SizeIs(1));
}

TEST(DecoderAttention, AGuardStillGivesZerosForAQueryOfNan) {
  const recognised found = recognise([](layer& net) {
    const primitive_id heads = net.repeated();
    const primitive_id is_spoilt = net.add(greater, {net.queries, net.real(0.5)});
    const primitive_id sound = std::exchange(net.queries, net.where(is_spoilt, net.real(nan), net.queries));
    net.weigh(net.add(sum, {net.scores(heads), net.bias(net.is_seen(), -inf)}), heads, true);
    net.queries = sound;
  });
  EXPECT_TRUE(found.operation.zeroes_nan_rows);
}

TEST(DecoderAttention, HeadsThatTakeTurnsStayRepeated) {
  const recognised found = recognise([](layer& net) {
    const primitive_id heads = net.repeated(1);
    net.weigh(net.add(sum, {net.scores(heads), net.bias(net.is_seen(), lowest)}), heads, false);
  });
  EXPECT_EQ(found.keys, (tensor{2, 4, 8, depth}));
}

TEST(DecoderAttention, AnIndexBeyondThePaddingFlagsIsStillLookedUp) {
  layer net(3, 5);
  const primitive_id wrapped =
      net.add(gather{1}, {net.add(reorder{boolean}, {net.flags}), net.add(sub, {net.key, net.whole(1)})});
  net.attend(net.bias(net.add(logical_and, {net.add(less_equal, {net.key, net.query}),
                                            net.add(unsqueeze{{1, 2}}, {wrapped})}),
                      lowest));
  EXPECT_THAT(planned(net, net.varying()).all<take>(), SizeIs(1));
}

// x * cos + turned(x) * sin, with the angles from an outer product. `second` is where the first part starts.
void rotate(test_case& net, bool is_interleaved, std::int64_t second) {
  const primitive_id x = net.add(permute{{0, 2, 1, 3}}, {net.input({2, 3, 2, 8})});
  const auto part = [&](std::int64_t start) {
    if (!is_interleaved) return net.add(crop{{start}, {start + 4}, {3}}, {x});
    return net.add(unsqueeze{{4}}, {net.add(crop{{start}, {8}, {3}, {2}}, {x})});
  };
  // OpenVINO negates by a product.
  const primitive_id negated = is_interleaved
                                   ? net.add(negative, part(second))
                                   : net.add(prod, {part(second), net.constant(of(f32, {}, {-1}))});
  const primitive_id turned =
      net.add(reshape{{2, 2, 3, 8}}, {net.add(concatenation{-1}, {negated, part(0)})});
  const primitive_id places = net.add(reorder{f32}, {net.input(of(i64, {2, 1, 3}, {0, 1, 2, 5, 6, 7}))});
  const primitive_id angles =
      net.add(permute{{0, 2, 1}}, {net.add(gemm{}, {net.constant({1, 4, 1}), places})});
  const primitive_id doubled =
      is_interleaved ? net.input({2, 3, 8}) : net.add(concatenation{-1}, {angles, angles});
  const auto times = [&](const primitive_id& factors, activation_func function) {
    return net.add(prod, {factors, net.add(unsqueeze{{1}}, {net.add(function, doubled)})});
  };
  net.output(net.add(concatenation{2},
                     {net.input({2, 2, 5, 8}), net.add(sum, {times(x, cos), times(turned, sin)})}));
}

TEST(DecoderRotations, BecomeOneStepThatWritesIntoThePresent) {
  for (const bool is_interleaved : {false, true}) {
    test_case net;
    rotate(net, is_interleaved, is_interleaved ? 1 : 4);
    EXPECT_THAT(planned(net).all<concatenation>(), SizeIs(1));
    // The cosines, the sines, the rotation and the copy of the past.
    EXPECT_LE(schedule_of(net, {}).steps.size(), 4);
  }
}

TEST(DecoderRotations, OtherPartsStayJoined) {
  for (const bool is_interleaved : {false, true}) {
    test_case net;
    rotate(net, is_interleaved, is_interleaved ? 0 : 3);
    EXPECT_GT(planned(net).all<concatenation>().size(), 1);
  }
}

// The rows of the product for the last of 5 tokens.
std::int64_t multiplied_rows(const std::function<primitive_id(test_case&, const primitive_id&)>& after) {
  test_case net;
  const primitive_id x = net.input({2, 5, 8});
  const primitive_id logits =
      net.add(gemm{}, {net.add(rms_norm{}, {x, net.constant(tensor{8})}), net.constant({8, 6})});
  net.output(net.add(crop{{-1}, {std::numeric_limits<std::int64_t>::max()}, {1}}, {after(net, logits)}));
  const planned plan(net, {{x, {1}}});
  return plan.input_shape(plan.all<gemm>().at(0), 0)[1];
}

TEST(DecoderLogits, OnlyTheRowsThatAreKeptAreMultiplied) {
  EXPECT_EQ(multiplied_rows([](test_case& net, const primitive_id& logits) {
              return net.add(sum, {logits, net.constant(tensor{6})});
            }),
            1);
  EXPECT_EQ(multiplied_rows(
                [](test_case& net, const primitive_id& logits) { return net.add(softmax{1}, {logits}); }),
            5);
  EXPECT_EQ(multiplied_rows([](test_case& net, const primitive_id& logits) {
              net.output(logits);
              return logits;
            }),
            5);
}

TEST(DecoderGates, SwishIsOneFunctionButAnotherGateIsNot) {
  for (const bool gates_itself : {true, false}) {
    test_case net;
    const primitive_id x = net.input({2, 3});
    net.output(net.add(prod, {gates_itself ? x : net.input({2, 3}), net.add(logistic, x)}));
    EXPECT_EQ(planned(net).all<activation>().at(0).as<activation>()->function,
              gates_itself ? swish : logistic);
  }
}

}  // namespace
}  // namespace clinfer::test::decoders
