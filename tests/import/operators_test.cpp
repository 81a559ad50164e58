// What ONNX's conformance cases leave out: old opsets, corners, and the form that the compiler relies on.
#include <numeric>

#include "clinfer/error.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

// The initializer "x", holding 0, 1, 2...
std::string ramp(const integers& shape) {
  std::vector<float> elements(static_cast<std::size_t>(tensor(shape).count()));
  std::iota(elements.begin(), elements.end(), 0.0F);
  return float_tensor("x", shape, elements);
}

host_tensor result_of(const model& source, const std::vector<host_tensor>& inputs = {}) {
  return interpret(import_bytes(source.bytes()), inputs).at(0);
}

topology::node node_of(const topology& imported, const primitive_id& id) {
  const auto found = std::ranges::find(imported.get_nodes(), id, &topology::node::id);
  if (found == imported.get_nodes().end()) throw std::out_of_range("no node " + id);
  return *found;
}

primitive operation_of(const topology& imported, const primitive_id& id) {
  return std::get<primitive>(node_of(imported, id).definition);
}

TEST(OnnxOperators, LayersReadTheirWeightsDirectlyEvenThroughIdentity) {
  const model source{
      .inputs = {value("x", f32, {"n", 1, 5, 5})},
      .initializers = {float_tensor("w", {1, 1, 1, 2}, {1, 2}), float_tensor("scale", {1}, {3}),
                       float_tensor("shift", {1}, {4}), float_tensor("mean", {1}, {5})},
      .nodes = {node("Identity", {"scale"}, {"variance"}),
                node("Conv", {"x", "w"}, {"c"},
                     {attribute("pads", integers{1, 2, 3, 4}), attribute("strides", integers{2, 1})}),
                node("BatchNormalization", {"c", "scale", "shift", "mean", "variance"}, {"y"},
                     {attribute("epsilon", 0.5F), attribute("momentum", 0.9F)})}};
  const topology imported = import_bytes(source.bytes());
  EXPECT_EQ(operation_of(imported, "c"),
            primitive(convolution{.stride = {2, 1}, .pad = {1, 2}, .pad_end = {3, 4}}));
  EXPECT_THAT(node_of(imported, "c").inputs, ElementsAre("x", "w"));
  EXPECT_EQ(operation_of(imported, "y"), primitive(batch_norm{0.5F}));
  EXPECT_THAT(node_of(imported, "y").inputs, ElementsAre("c", "mean", "scale", "scale", "shift"));
}

TEST(OnnxOperators, ClipWithConstantBoundsIsOneActivationEvenIfTheyAreCast) {
  const model source{
      .inputs = {value("x", f32, {3})},
      .initializers = {float_tensor("low", {}, {0}), raw_tensor("six", i64, {}, integers{6})},
      .nodes = {node("CastLike", {"six", "x"}, {"high"}), node("Clip", {"x", "low", "high"}, {"y"})}};
  EXPECT_EQ(operation_of(import_bytes(source.bytes()), "y"),
            primitive(activation{activation_func::clamp, 0, 6}));
}

TEST(OnnxOperators, ClipWithCrossedBoundsGivesTheUpperOne) {
  const model source{.initializers = {ramp({3}), float_tensor("low", {}, {2}), float_tensor("high", {}, {1})},
                     .nodes = {node("Clip", {"x", "low", "high"}, {"y"})}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(1, 1, 1));
}

TEST(OnnxOperators, OldBroadcastsStartAtTheirAxis) {
  const auto sum_at = [](int axis) {
    return result_of({.opset = 6,
                      .initializers = {ramp({2, 2, 2}), float_tensor("b", {2}, {10, 20})},
                      .nodes = {node("Add", {"x", "b"}, {"y"},
                                     {attribute("broadcast", 1), attribute("axis", axis)})}})
        .reals();
  };
  EXPECT_THAT(sum_at(0), ElementsAre(10, 11, 12, 13, 24, 25, 26, 27));
  EXPECT_THAT(sum_at(1), ElementsAre(10, 11, 22, 23, 14, 15, 26, 27));
  EXPECT_THAT(sum_at(2), ElementsAre(10, 21, 12, 23, 14, 25, 16, 27));
}

TEST(OnnxOperators, SoftmaxFlattensOnlyBeforeOpset13) {
  const auto uniform = [](int opset, int axis) {
    return result_of({.opset = opset,
                      .initializers = {float_tensor("x", {1, 2, 4}, std::vector<float>(8, 3))},
                      .nodes = {node("Softmax", {"x"}, {"y"}, {attribute("axis", axis)})}});
  };
  EXPECT_EQ(uniform(12, 1).shape(), (tensor{1, 2, 4}));
  EXPECT_THAT(uniform(12, 1).reals(), Each(0.125));
  EXPECT_THAT(uniform(12, -2).reals(), Each(0.125));
  EXPECT_THAT(uniform(12, 2).reals(), Each(0.25));
  EXPECT_THAT(uniform(13, 1).reals(), Each(0.5));
}

TEST(OnnxOperators, FlattenTakesEmptyTensorsAndChecksItsAxis) {
  const auto flattened = [](const integers& shape, int axis) {
    return result_of({.initializers = {ramp(shape)},
                      .nodes = {node("Flatten", {"x"}, {"y"}, {attribute("axis", axis)})}})
        .shape();
  };
  EXPECT_EQ(flattened({0, 3, 4}, 1), (tensor{0, 12}));
  EXPECT_EQ(flattened({2, 3}, 2), (tensor{6, 1}));
  EXPECT_EQ(flattened({2, 3}, -2), (tensor{1, 6}));
  EXPECT_THROW(flattened({2, 3}, 3), invalid_input);
  EXPECT_THROW(flattened({2, 3}, -3), invalid_input);
}

TEST(OnnxOperators, ReductionOverAxesFromAnInputMayDoNothing) {
  const auto sum_over = [](const integers& axes, int keep) {
    return result_of({.inputs = {value("axes", i64, {"n"})},
                      .initializers = {ramp({2, 3})},
                      .nodes = {node("ReduceSum", {"x", "axes"}, {"y"},
                                     {attribute("noop_with_empty_axes", 1), attribute("keepdims", keep)})}},
                     {host_tensor::from_integers(data_types::i64, {std::ssize(axes)}, axes)});
  };
  EXPECT_EQ(sum_over({}, 0).shape(), (tensor{2, 3}));
  EXPECT_EQ(sum_over({0}, 1).shape(), (tensor{1, 3}));
  EXPECT_THAT(sum_over({0}, 0).reals(), ElementsAre(3, 5, 7));
  EXPECT_THAT(sum_over({-1}, 1).reals(), ElementsAre(3, 12));
}

TEST(OnnxOperators, SliceTakesStepsWithoutAxes) {
  const model source{.initializers = {ramp({5}), integer_list("from", {-1}), integer_list("to", {0}),
                                      integer_list("by", {-2})},
                     .nodes = {node("Slice", {"x", "from", "to", "", "by"}, {"y"})}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(4, 2));
}

TEST(OnnxOperators, MeanOfHalvesDoesNotOverflow) {
  const model source{.initializers = {raw_tensor("x", f16, {1}, std::vector{half_t(60000.0F)})},
                     .nodes = {node("Mean", {"x", "x", "x"}, {"y"})},
                     .outputs = {value("y", f16)}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(60000));
}

TEST(OnnxOperators, GlobalLpPoolGivesTheNormOfEachChannel) {
  const model source{.initializers = {float_tensor("x", {1, 2, 2}, {3, -4, 5, 12})},
                     .nodes = {node("GlobalLpPool", {"x"}, {"y"})}};
  EXPECT_EQ(result_of(source).shape(), (tensor{1, 2, 1}));
  EXPECT_THAT(result_of(source).reals(), ElementsAre(DoubleNear(5, 1e-6), DoubleNear(13, 1e-6)));
}

TEST(OnnxOperators, TheFirstResizeRoundsUpOnlyWhereItShrinks) {
  const model source{.opset = 10,
                     .initializers = {ramp({2, 4}), float_tensor("scales", {2}, {1.5, 0.6F})},
                     .nodes = {node("Resize", {"x", "scales"}, {"y"})}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(0, 2, 0, 2, 4, 6));
}

TEST(OnnxOperators, OneHotCountsFromTheEndOnlySinceOpset11) {
  model source{.opset = 9,
               .initializers = {integer_list("i", {-1}), integer_list("n", {2}), integer_list("v", {3, 7})},
               .nodes = {node("OneHot", {"i", "n", "v"}, {"y"})}};
  EXPECT_THAT(result_of(source).integers(), ElementsAre(3, 3));
  source.opset = 11;
  EXPECT_THAT(result_of(source).integers(), ElementsAre(3, 7));
}

TEST(OnnxOperators, CompressTakesAConstantCondition) {
  model source{.initializers = {ramp({2, 3}), raw_tensor("c", boolean, {3}, std::vector<char>{1, 0, 1})},
               .nodes = {node("Compress", {"x", "c"}, {"y"}, {attribute("axis", -1)})}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(0, 2, 3, 5));
  source.nodes = {node("Compress", {"x", "c"}, {"y"})};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(0, 2));
}

TEST(OnnxOperators, MaxRoiPoolTakesHeightBeforeWidth) {
  const model source{
      .initializers = {ramp({1, 1, 4, 4}), float_tensor("r", {1, 5}, {0, 0, 0, 3, 3})},
      .nodes = {node("MaxRoiPool", {"x", "r"}, {"y"}, {attribute("pooled_shape", integers{1, 2})})}};
  EXPECT_THAT(result_of(source).reals(), ElementsAre(13, 15));
}

TEST(OnnxOperators, RandomNodesVaryUnlessTheyHaveASeed) {
  const auto two_draws = [](names attributes) {
    attributes.insert(attributes.end(),
                      {attribute("shape", integers{64}), attribute("low", 4.0F), attribute("high", 6.0F)});
    const model source{
        .nodes = {node("RandomUniform", {}, {"y"}, attributes), node("RandomUniform", {}, {"z"}, attributes)},
        .outputs = {value("y"), value("z")}};
    return import_bytes(source.bytes());
  };
  const auto seeded = interpret(two_draws({attribute("seed", 1.0F)}));
  EXPECT_THAT(seeded.at(0).reals(), Each(DoubleNear(5, 1)));
  EXPECT_EQ(seeded.at(0).reals(), seeded.at(1).reals());

  const topology unseeded = two_draws({});
  std::vector<random_tensor> draws;
  for (const topology::node& each : unseeded.get_nodes()) {
    if (const auto* found = std::get_if<random_tensor>(std::get_if<primitive>(&each.definition)))
      draws.push_back(*found);
  }
  EXPECT_TRUE(draws.at(0).varies && draws.at(1).varies);
  EXPECT_NE(draws.at(0).seed, draws.at(1).seed);
}

TEST(OnnxGraph, InputsKeepTheirOrderAndSymbolsAndLoseTheInitializers) {
  const model source{
      .inputs = {value("b", f32, {"batch", 3, -1, "?", 0}), value("w", f32, {1}), value("a", i64, {})},
      .initializers = {float_tensor("w", {1}, {2})},
      .nodes = {node("Mul", {"b", "w"}, {"y"})}};
  const topology imported = import_bytes(source.bytes());
  EXPECT_THAT(imported.get_input_ids(), ElementsAre("b", "a"));
  EXPECT_THAT(std::get<input_layout>(node_of(imported, "b").definition).shape,
              ElementsAre(dimension("batch"), dimension(3), dimension(""), dimension(""), dimension(0)));
}

TEST(OnnxGraph, AnOutputMayBeAnInputAConstantOrAnotherOutput) {
  const model source{.inputs = {value("x", f32, {})},
                     .initializers = {float_tensor("w", {}, {2})},
                     .nodes = {node("Neg", {"x"}, {"y"}), node("Identity", {"y"}, {"z"})},
                     .outputs = {value("z"), value("x"), value("w"), value("y")}};
  const topology imported = import_bytes(source.bytes());
  EXPECT_THAT(imported.get_output_ids(), ElementsAre("z", "x", "w", "y"));
  std::vector<double> results;
  for (const host_tensor& each : interpret(imported, {host_tensor::scalar(data_types::f32, 7)})) {
    results.push_back(each.real(0));
  }
  EXPECT_THAT(results, ElementsAre(-7, 7, 2, -7));
}

TEST(OnnxGraph, ComposedNodesCarryTheLayersNameAndAvoidTheModelsIds) {
  const model source{
      .inputs = {value("flat#1", f32, {2, 3, 4})},
      .nodes = {node("Flatten", {"flat#1"}, {"flat#2"}, {}, "flat"), node("Relu", {"flat#2"}, {"y"})}};
  const topology imported = import_bytes(source.bytes());
  EXPECT_EQ(interpret(imported, {host_tensor(data_types::f32, {2, 3, 4})}).at(0).shape(), (tensor{2, 12}));
  for (const topology::node& each : imported.get_nodes()) {
    if (std::holds_alternative<primitive>(each.definition)) {
      EXPECT_EQ(each.label, each.id == "y" ? "y" : "flat");
    }
  }
}

TEST(OnnxGraph, NodesMayComeInAnyOrderEvenInALongChain) {
  constexpr int length = 20001;
  model source{.initializers = {float_tensor("0", {}, {3})}, .outputs = {value(std::to_string(length))}};
  for (int link = length; link > 0; --link) {
    source.nodes.push_back(node("Neg", {std::to_string(link - 1)}, {std::to_string(link)}));
  }
  EXPECT_THAT(result_of(source).reals(), ElementsAre(-3));
}

TEST(OnnxConstants, ComeInEveryEncoding) {
  const auto read = [](const std::string& initializer) { return result_of({.initializers = {initializer}}); };
  const std::vector<float> floats{1.5, -2};
  const std::string unpacked = message([&](auto& writer) {
    for (const float each : floats) writer.add_float(4, each);
  });
  for (const std::string& initializer : {
           tensor_header("y", f32, {2}) + field(4, raw_bytes(floats)),
           tensor_header("y", f32, {2}) + unpacked,
           tensor_header("y", f64, {2}) + field(10, raw_bytes(std::vector{1.5, -2.0})),
           raw_tensor("y", f64, {2}, std::vector{1.5, -2.0}),
           raw_tensor("y", bf16, {2}, std::vector<std::uint16_t>{0x3FC0, 0xC000}),
       }) {
    EXPECT_TRUE(data_type_traits::is_floating_point(read(initializer).type()));
    EXPECT_THAT(read(initializer).reals(), ElementsAre(1.5, -2));
  }
  EXPECT_THAT(read(tensor_header("y", f16, {1}) + field(5, 0xBE00)).reals(), ElementsAre(-1.5));
  EXPECT_THAT(read(tensor_header("y", i32, {1}) + field(5, -7)).integers(), ElementsAre(-7));
  EXPECT_THAT(read(tensor_header("y", i64, {1}) + field(7, INT64_MAX)).integers(), ElementsAre(INT64_MAX));
  EXPECT_THAT(read(raw_tensor("y", boolean, {2}, std::vector<char>{0, 5})).bytes(),
              ElementsAre(std::byte{0}, std::byte{1}));
}

}  // namespace
}  // namespace clinfer::test::onnx
