// Sizes from data, loops and sequences, where ONNX's conformance cases leave off.
#include <algorithm>
#include <limits>
#include <span>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;

host_tensor numbers(const tensor& shape, const std::vector<double>& elements,
                    data_types type = data_types::f32) {
  return host_tensor::from_reals(type, shape, elements);
}

host_tensor whole_number(double number) {
  return host_tensor::scalar(data_types::i64, number);
}

std::string integer_scalar(const std::string& name, std::int64_t number) {
  return raw_tensor(name, i64, {}, integers{number});
}

std::vector<host_tensor> walked(const model& source, const std::vector<host_tensor>& inputs) {
  std::vector<host_tensor> outputs;
  for (const host_value& each :
       interpret_values(import_bytes(source.bytes()), {inputs.begin(), inputs.end()}))
    outputs.push_back(std::get<host_tensor>(each));
  return outputs;
}

std::string fault_of(const model& source, const std::vector<host_tensor>& inputs) {
  return message_of<invalid_input>([&] { walked(source, inputs); });
}

// Only the first two boxes overlap.
model detector(std::int64_t most) {
  return {.inputs = {value("scores", f32, {1, 1, 4})},
          .initializers = {float_tensor("boxes", {1, 4, 4},
                                        {0, 0, 10, 10, 1, 1, 11, 11, 20, 20, 30, 30, 50, 50, 60, 60}),
                           integer_list("most", {most}), float_tensor("iou", {1}, {0.5F}),
                           float_tensor("least", {1}, {0.25F}), integer_scalar("two", 2)},
          .nodes = {node("NonMaxSuppression", {"boxes", "scores", "most", "iou", "least"}, {"kept"}),
                    node("Gather", {"kept", "two"}, {"index"}, {attribute("axis", 1)}),
                    node("Gather", {"boxes", "index"}, {"found"}, {attribute("axis", 1)}),
                    node("GatherND", {"scores", "kept"}, {"score"}), node("ReduceSum", {"score"}, {"total"})},
          .outputs = {value("found"), value("total")}};
}

TEST(OnnxSelections, SuppressionGivesOnlyTheBoxesThatItKeeps) {
  for (const std::int64_t most : {std::int64_t{10}, std::numeric_limits<std::int64_t>::max()}) {
    const auto two = walked(detector(most), {numbers({1, 1, 4}, {1, 0.75, 0.125, 0.5})});
    EXPECT_THAT(two[0].reals(), ElementsAre(0, 0, 10, 10, 50, 50, 60, 60));
    EXPECT_THAT(two[1].reals(), ElementsAre(1.5));
  }
  const auto none = walked(detector(10), {numbers({1, 1, 4}, {0.1, 0.1, 0.1, 0.2})});
  EXPECT_EQ(none[0].shape(), (tensor{1, 0, 4}));
  EXPECT_THAT(none[1].reals(), ElementsAre(0));
}

TEST(OnnxSelections, NonZeroOfEveryRank) {
  const auto found = [](const host_tensor& data) {
    const std::vector<axis> shape(data.shape().rank(), "");
    return walked({.inputs = {value("x", f32, shape)}, .nodes = {node("NonZero", {"x"}, {"y"})}}, {data})[0];
  };
  EXPECT_EQ(found(numbers({}, {3})).shape(), (tensor{0, 1}));
  EXPECT_EQ(found(numbers({2, 0}, {})).shape(), (tensor{2, 0}));
  EXPECT_THAT(found(numbers({4}, {0, -1, 0, 2})).integers(), ElementsAre(1, 3));
  host_tensor deep = numbers({2, 2, 2, 2, 2, 2, 2, 3}, std::vector<double>(384));
  deep.set_real(192 + 48 + 24 + 3 + 2, 1);
  EXPECT_THAT(found(deep).integers(), ElementsAre(1, 0, 1, 1, 0, 0, 1, 2));
}

model uniqueness(const std::vector<axis>& shape, const names& attributes) {
  return {.inputs = {value("x", f32, shape)},
          .nodes = {node("Unique", {"x"}, {"y", "first", "each", "counts"}, attributes)},
          .outputs = {value("y"), value("first"), value("each"), value("counts")}};
}

TEST(OnnxSelections, UniqueSlicesInTheOrderOfTheirAppearance) {
  const auto found = walked(uniqueness({2, 4}, {attribute("axis", -1), attribute("sorted", 0)}),
                            {numbers({2, 4}, {5, 1, 5, 5, 7, 9, 2, 7})});
  EXPECT_THAT(found[0].reals(), ElementsAre(5, 1, 5, 7, 9, 2));
  EXPECT_THAT(found[1].integers(), ElementsAre(0, 1, 2));
  EXPECT_THAT(found[2].integers(), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(found[3].integers(), ElementsAre(2, 1, 1));
}

TEST(OnnxSelections, UniqueOfNothingAndOfNaN) {
  for (const host_tensor& each : walked(uniqueness({"n"}, {}), {numbers({0}, {})}))
    EXPECT_EQ(each.shape(), tensor{0});
  constexpr double no_number = std::numeric_limits<double>::quiet_NaN();
  const auto found = walked(uniqueness({"n"}, {}), {numbers({5}, {no_number, 0, -0.0, no_number, -1})});
  EXPECT_THAT(found[0].reals(), ElementsAre(-1, 0, IsNan()));
  EXPECT_THAT(found[3].integers(), ElementsAre(1, 2, 2));
}

TEST(OnnxSelections, PadKeepsEveryDigitOfItsValue) {
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max() - 1;
  const model source{.inputs = {value("x", i64, {2})},
                     .initializers = {integer_list("pads", {-1, 1}), integer_scalar("fill", huge)},
                     .nodes = {node("Pad", {"x", "pads", "fill"}, {"y"})}};
  EXPECT_THAT(
      interpret_plan(import_bytes(source.bytes()), {numbers({2}, {1, 2}, data_types::i64)})[0].integers(),
      ElementsAre(2, huge));
}

// Doubles x, and lists what it was. The body's condition is that it stays below 10.
model doubling(const std::string& count, const std::string& condition) {
  const std::string body =
      graph_attribute("body", {node("Add", {"v", "v"}, {"w"}), node("Less", {"w", "ten"}, {"on"})},
                      {value("on"), value("w"), value("v", f32, {1})}, {value("i"), value("go"), value("v")});
  return {
      .inputs = {value("x", f32, {1}), value("n", i64, {})},
      .initializers = {float_tensor("ten", {}, {10}), raw_tensor("yes", boolean, {}, std::vector<char>{1}),
                       raw_tensor("no", boolean, {}, std::vector<char>{0})},
      .nodes = {node("Loop", {count, condition, "x"}, {"y", "all"}, {body})},
      .outputs = {value("y"), value("all")}};
}

TEST(OnnxLoop, EndsByItsCountOrByItsCondition) {
  const auto history = [](const model& source, double count) {
    return walked(source, {numbers({1}, {2}), whole_number(count)})[1].reals();
  };
  EXPECT_THAT(history(doubling("n", "yes"), 2), ElementsAre(2, 4));
  EXPECT_THAT(history(doubling("n", "yes"), 5), ElementsAre(2, 4, 8));
  EXPECT_THAT(history(doubling("", "yes"), 0), ElementsAre(2, 4, 8));
  EXPECT_THAT(history(doubling("n", ""), 5), ElementsAre(2, 4, 8, 16, 32));
  EXPECT_THAT(history(doubling("n", "no"), 5), IsEmpty());
}

TEST(OnnxLoop, WithoutIterationsGivesTheDeclaredShape) {
  const auto results = walked(doubling("n", "yes"), {numbers({1}, {2}), whole_number(0)});
  EXPECT_THAT(results[0].reals(), ElementsAre(2));
  EXPECT_EQ(results[1].shape(), (tensor{0, 1}));
}

// The inner loop runs as often as the outer index says.
model nested(const names& inner_nodes) {
  const std::string inner = graph_attribute("body", inner_nodes, {value("more"), value("longer")},
                                            {value("j"), value("more"), value("list")});
  const std::string outer = graph_attribute("body", {node("Loop", {"i", "", "v"}, {"w"}, {inner})},
                                            {value("go"), value("w")}, {value("i"), value("go"), value("v")});
  return {.inputs = {value("x", f32, {"n"})},
          .initializers = {integer_scalar("four", 4), integer_list("first", {0})},
          .nodes = {node("Loop", {"four", "", "x"}, {"y"}, {outer})}};
}

TEST(OnnxLoop, NestsAndLetsShapesGrow) {
  const model source =
      nested({node("Add", {"i", "j"}, {"s"}), node("Cast", {"s"}, {"f"}, {attribute("to", f32)}),
              node("Unsqueeze", {"f", "first"}, {"item"}),
              node("Concat", {"list", "item"}, {"longer"}, {attribute("axis", 0)})});
  EXPECT_THAT(walked(source, {numbers({0}, {})})[0].reals(), ElementsAre(1, 2, 3, 3, 4, 5));
}

TEST(OnnxLoop, DrawsAnewInEachIteration) {
  const model source =
      nested({node("RandomUniform", {}, {"item"}, {attribute("shape", integers{1}), attribute("seed", 1.0F)}),
              node("Concat", {"list", "item"}, {"longer"}, {attribute("axis", 0)})});
  const topology imported = import_bytes(source.bytes());
  const graph network = from_topology(imported, imported.get_output_ids());
  const auto drawn = std::ranges::find_if(network.nodes, &clinfer::node::is<random_tensor>);
  ASSERT_NE(drawn, network.nodes.end());
  EXPECT_TRUE(drawn->as<random_tensor>()->varies);
  EXPECT_EQ(loop_nest(network).around(static_cast<node_id>(drawn - network.nodes.begin())).size(), 2);
}

TEST(OnnxLoop, ChecksItsBody) {
  const auto complaint = [](const names& nodes) {
    return message_of<error>([&] { import_bytes(nested(nodes).bytes()); });
  };
  EXPECT_THAT(complaint({node("IsNaN", {"list"}, {"longer"})}),
              HasSubstr("one is f32, and the other boolean"));
  EXPECT_THAT(complaint({node("Frobnicate", {"list"}, {"longer"})}), HasSubstr("the operator Frobnicate"));
}

std::string running_sum() {
  return graph_attribute("body", {node("Sum", {"total", "a", "b"}, {"next"})}, {value("next"), value("next")},
                         {value("total"), value("a"), value("b")});
}

TEST(OnnxScan, FollowsAxesAndDirections) {
  const model source{
      .inputs = {value("s", f32, {2}), value("p", f32, {2, 3}), value("q", f32, {"n"})},
      .nodes = {node(
          "Scan", {"s", "p", "q"}, {"last", "y"},
          {running_sum(), attribute("num_scan_inputs", 2), attribute("scan_input_axes", integers{-1, 0}),
           attribute("scan_input_directions", integers{1, 0}), attribute("scan_output_axes", integers{1}),
           attribute("scan_output_directions", integers{1})})}};
  const host_tensor matrix = numbers({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(walked(source, {numbers({2}, {0, 0}), matrix, numbers({3}, {10, 20, 30})})[0].reals(),
              ElementsAre(66, 35, 13, 75, 41, 16));
  EXPECT_THAT(fault_of(source, {numbers({2}, {0, 0}), matrix, numbers({4}, {1, 2, 3, 4})}),
              HasSubstr("equally long"));
}

TEST(OnnxScan, AtOpset8EachItemHasItsLength) {
  const model source{.opset = 8,
                     .inputs = {value("lengths", i64, {2}), value("s", f32, {2}), value("p", f32, {2, 3})},
                     .nodes = {node("Scan", {"lengths", "s", "p", "p"}, {"last", "y"},
                                    {running_sum(), attribute("num_scan_inputs", 2),
                                     attribute("directions", integers{0, 1})})},
                     .outputs = {value("last"), value("y")}};
  const auto results = walked(source, {numbers({2}, {3, 2}, data_types::i64), numbers({2}, {0, 100}),
                                       numbers({2, 3}, {1, 2, 4, 8, 16, 32})});
  EXPECT_THAT(results[0].reals(), ElementsAre(14, 148));
  EXPECT_THAT(results[1].reals(), ElementsAre(5, 9, 14, 124, 148, 0));
}

model part_of_split(const std::string& sizes) {
  return {
      .inputs = {value("x", f32, {1, 5}), value("which", i64, {})},
      .initializers = {sizes},
      .nodes = {node("SplitToSequence", {"x", "sizes"}, {"parts"}, {attribute("axis", 1)}),
                node("SequenceAt", {"parts", "which"}, {"y"}), node("SequenceLength", {"parts"}, {"count"})},
      .outputs = {value("y"), value("count")}};
}

TEST(OnnxSequences, APartOfASplitNeedsNoSequence) {
  const host_tensor row = numbers({1, 5}, {1, 2, 3, 4, 5});
  const auto part = [&](const std::string& sizes, double which) {
    const auto results =
        interpret_plan(import_bytes(part_of_split(sizes).bytes()), {row, whole_number(which)});
    EXPECT_EQ(results[1].integer(0), 3);
    return results[0].reals();
  };
  EXPECT_THAT(part(integer_scalar("sizes", 2), 1), ElementsAre(3, 4));
  EXPECT_THAT(part(integer_scalar("sizes", 2), -1), ElementsAre(5));
  EXPECT_THAT(part(integer_list("sizes", {1, 0, 4}), 2), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(fault_of(part_of_split(integer_scalar("sizes", 2)), {row, whole_number(3)}),
              HasSubstr("must lie in the sequence"));
  EXPECT_THAT(fault_of(part_of_split(integer_list("sizes", {1, 3})), {row, whole_number(0)}),
              HasSubstr("must add up"));
}

TEST(OnnxSequences, AreEditedAndJoined) {
  const model source{
      .inputs = {value("x", f32, {3})},
      .initializers = {integer_scalar("one", 1), float_tensor("nine", {}, {9})},
      .nodes = {node("SplitToSequence", {"x"}, {"a"}, {attribute("keepdims", 0)}),
                node("SequenceInsert", {"a", "nine", "one"}, {"b"}), node("SequenceErase", {"b"}, {"c"}),
                node("ConcatFromSequence", {"c"}, {"y"}, {attribute("axis", 0), attribute("new_axis", 1)})}};
  EXPECT_THAT(walked(source, {numbers({3}, {1, 2, 3})})[0].reals(), ElementsAre(1, 9, 2));
}

TEST(OnnxSequences, AreNoTensors) {
  const auto complaint = [](const std::string& reader) {
    const model source{.inputs = {value("x", f32, {3})},
                       .nodes = {node("SequenceConstruct", {"x"}, {"s"}), reader}};
    return message_of<invalid_input>([&] { import_bytes(source.bytes()); });
  };
  EXPECT_THAT(complaint(node("Relu", {"s"}, {"y"})), HasSubstr("expected a tensor"));
  EXPECT_THAT(complaint(node("SequenceLength", {"x"}, {"y"})), HasSubstr("expected a sequence"));
}

TEST(OnnxGraph, AnInputWithAnInitializerCanBeFed) {
  const std::string bytes = model{
      .inputs = {value("x", f32, {2}), value("gain", f32, {2})},
      .initializers = {float_tensor("gain", {2}, {10, 10}), float_tensor("other", {}, {0})},
      .nodes = {node("Mul", {"x", "gain"},
                     {"y"})}}.bytes();
  const auto loaded = [&](const names& fed) {
    return load_onnx_package(std::as_bytes(std::span(bytes)), {.fed = fed});
  };
  const host_tensor x = numbers({2}, {1, 2});
  EXPECT_THAT(loaded({}).feedable, ElementsAre("gain"));
  EXPECT_THAT(interpret(loaded({}).description, {x})[0].reals(), ElementsAre(10, 20));
  EXPECT_THAT(interpret(loaded({"gain"}).description, {x, numbers({2}, {3, 4})})[0].reals(),
              ElementsAre(3, 8));
  EXPECT_THAT(message_of<invalid_input>([&] { loaded({"other"}); }), HasSubstr("cannot be fed"));
}

}  // namespace
}  // namespace clinfer::test::onnx
