// The reader and the walk. tests/models/test_openvino.py holds each operation against OpenVINO itself.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <span>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/openvino/operations.hpp"
#include "import/openvino_writer.hpp"

namespace clinfer::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

topology read(const std::string& xml, const std::string& weights) {
  return load_openvino(std::as_bytes(std::span(xml)), std::as_bytes(std::span(weights)));
}

topology read(const ir_writer& model) {
  return read(model.xml(), model.weights());
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

host_tensor floats(const tensor& shape, const std::vector<double>& elements) {
  return host_tensor::from_reals(data_types::f32, shape, elements);
}

// x - (1, -2), with the constant compressed to f16.
ir_writer difference() {
  ir_writer model;
  const int x = model.parameter("?, 2");
  const int stored = model.constant<std::uint16_t>("f16", {0x3c00, 0xc000});
  const int weights = model.add("Convert", R"(destination_type="f32")", {stored});
  return model.result(model.add("Subtract", R"(auto_broadcast="numpy")", {x, weights}));
}

void expect_difference(const topology& model) {
  EXPECT_THAT(interpret_plan(model, {floats({2, 2}, {5, 6, 7, 8})}).at(0).reals(), ElementsAre(4, 8, 6, 10));
}

template <class Error = invalid_input>
std::string complaint(const std::string& from, const std::string& to) {
  const ir_writer model = difference();
  return message_of<Error>([&] { read(replaced(model.xml(), from, to), model.weights()); });
}

TEST(OpenVino, ReadsCompressedWeightsAndEverySpellingOfADynamicDimension) {
  const ir_writer model = difference();
  for (const std::string dynamic : {"?", "-1", "1..8", "..8", "1.."}) {
    expect_difference(read(replaced(model.xml(), "?", dynamic), model.weights()));
  }
}

// Each run joins its input to the variable, or adds it, and gives the result. `first` may be empty.
ir_writer accumulator(const std::string& shape, const std::vector<float>& first, int opset = 6) {
  ir_writer model;
  const int x = model.parameter("1");
  std::vector<int> start;
  if (!first.empty()) {
    start.push_back(model.constant("f32", first));
    model.declare(start.front(), 1);
  }
  const std::string declared =
      opset == 6 ? fmt::format(R"(variable_type="f32" variable_shape="{}")", shape) : "";
  const int kept = model.add("ReadValue", R"(variable_id="v" )" + declared, start, opset);
  const int next =
      shape == "?" ? model.add("Concat", R"(axis="0")", {kept, x}) : model.add("Add", "", {kept, x});
  model.add("Assign", R"(variable_id="v")", {next}, opset);
  return model.result(next);
}

// The output for the inputs 1 and then 2, from a reset on.
std::vector<double> after_two_runs(const topology& model) {
  std::map<primitive_id, host_tensor> known;
  std::vector<primitive_id> wanted = model.get_output_ids();
  for (const topology::node& each : model.get_nodes()) {
    if (!model.get_states().contains(each.id)) continue;
    const auto& declared = std::get<input_layout>(each.definition);
    known.emplace(each.id, host_tensor(declared.data_type,
                                       declared.shape.empty() ? tensor{} : tensor{declared.shape[0].size}));
  }
  for (const auto& [input, next] : model.get_states()) wanted.push_back(next);
  std::vector<host_tensor> results;
  for (const double x : {1, 2}) {
    known.insert_or_assign("n0", floats({1}, {x}));
    results = evaluate(model, known, wanted);
    std::size_t place = 0;
    for (const auto& [input, next] : model.get_states()) known.at(input) = results.at(++place);
  }
  return results.front().reals();
}

TEST(OpenVino, AVariableStartsFromItsInputOrFromZeros) {
  EXPECT_THAT(after_two_runs(read(accumulator("1", {}))), ElementsAre(3));
  EXPECT_THAT(after_two_runs(read(accumulator("1", {10}))), ElementsAre(13));
  EXPECT_THAT(after_two_runs(read(accumulator("1", {10}, 3))), ElementsAre(13));
  EXPECT_THAT(after_two_runs(read(accumulator("?", {}))), ElementsAre(1, 2));
  EXPECT_THAT(after_two_runs(read(accumulator("?", {10}))), ElementsAre(10, 1, 2));
  EXPECT_THAT(read(accumulator("1", {0})).get_states(), ElementsAre(testing::Key("v")));
}

TEST(OpenVino, AVariableNeedsOneReadValue) {
  const ir_writer model = accumulator("1", {});
  EXPECT_THAT(
      message_of<invalid_input>([&] { read(replaced(model.xml(), R"("v")", R"("w")"), model.weights()); }),
      HasSubstr(R"("v" has an Assign, but no ReadValue)"));
}

TEST(OpenVino, ReadsVersionTenAndAnyCase) {
  const ir_writer model = difference();
  const std::string xml = replaced(replaced(model.xml(), "Subtract", "SUBTRACT"), "numpy", " NUMPY ");
  expect_difference(read(replaced(xml, R"(version="11")", R"(version="10")"), model.weights()));
}

TEST(OpenVino, ReadsFilesAsPeopleKeepThem) {
  const ir_writer model = difference();
  const scratch_folder folder;
  const auto xml = folder.write("mon modèle.XML", "\xef\xbb\xbf<!-- mine -->\r\n" + model.xml() + "\r\n\r\n");
  EXPECT_THAT(message_of<invalid_input>([&] { load(xml); }), HasSubstr("mon modèle.bin: cannot read"));
  expect_difference(load(xml, folder.write("other", model.weights())));
  folder.write("mon modèle.BIN", model.weights());
  expect_difference(load(xml));
}

TEST(OpenVino, NeedsNoWeightsWithoutConstants) {
  ir_writer model;
  model.result(model.add("ReLU", "", {model.parameter("2")}));
  const topology loaded = load(scratch_folder().write("net.xml", model.xml()));
  EXPECT_THAT(interpret(loaded, {floats({2}, {-1, 3})}).at(0).reals(), ElementsAre(0, 3));
}

TEST(OpenVino, ComputesShapesFromTheInput) {
  ir_writer model;
  const int x = model.parameter("?,?");
  const int zero = model.constant<std::int32_t>("i32", {0});
  const int swap = model.constant<std::int64_t>("i64", {1, 0});
  const int sizes = model.add("ShapeOf", R"(output_type="i32")", {x}, 3);
  const int swapped = model.add("Gather", R"(batch_dims="0")", {sizes, swap, zero}, 8);
  model.result(model.add("Reshape", R"(special_zero="false")", {x, swapped}));
  EXPECT_EQ(interpret_plan(read(model), {floats({1, 3}, {1, 2, 3})}).at(0).shape(), (tensor{3, 1}));
}

TEST(OpenVino, RoundsIntegerQuotientsAsTheFileSays) {
  const auto quotients = [](const std::string& attributes) {
    ir_writer model;
    const int dividends = model.constant<std::int32_t>("i32", {-7, 7, -6});
    model.result(
        model.add("Divide", attributes, {dividends, model.constant<std::int32_t>("i32", {2, -2, 3})}));
    return interpret(read(model)).at(0).integers();
  };
  EXPECT_THAT(quotients(""), ElementsAre(-4, -4, -2));
  EXPECT_THAT(quotients(R"(m_pythondiv="false")"), ElementsAre(-3, -3, -2));
}

TEST(OpenVino, NamesValuesAfterTheirTensorsOrElseTheirLayers) {
  const ir_writer model = difference();
  EXPECT_THAT(read(model).get_output_ids(), ElementsAre("n3"));
  const std::string xml = replaced(model.xml(), R"(<port id="7"/>)", R"(<port id="7" names="12,a\,b,c"/>)");
  EXPECT_THAT(read(xml, model.weights()).get_input_ids(), ElementsAre("a,b"));
  const topology clashing = read(replaced(model.xml(), "n3", "n0"), model.weights());
  EXPECT_THAT(clashing.get_output_ids(), ElementsAre("n0:1"));
  expect_difference(clashing);
}

TEST(OpenVino, GivesEachResultAnOutput) {
  ir_writer model;
  const int x = model.add("ReLU", "", {model.parameter("1")});
  const std::string xml = model.result(x).result(x).xml();
  EXPECT_THAT(read(xml, "").get_output_ids(), ElementsAre("n1", "n1:1"));
  const topology named = read(replaced(xml, R"(name="n2")", R"(name="n2" output_names="a")"), "");
  EXPECT_THAT(named.get_output_ids(), ElementsAre("a", "n1"));
  EXPECT_THAT(interpret(named, {floats({1}, {3})}).at(1).reals(), ElementsAre(3));
}

TEST(OpenVino, CountsWhatRoundingUpAddsOnlyAmongPads) {
  const auto means = [](const std::string& pads) {
    ir_writer model;
    const std::string window = R"(kernel="3" strides="2" rounding_type="ceil" exclude-pad="false" )";
    model.result(model.add("AvgPool", window + pads, {model.parameter("1,1,4")}));
    return interpret(read(model), {floats({1, 1, 4}, {3, 3, 3, 3})}).at(0).reals();
  };
  EXPECT_THAT(means(R"(pads_begin="0" pads_end="0")"), ElementsAre(3, 3));
  EXPECT_THAT(means(R"(pads_begin="1" pads_end="1")"), ElementsAre(2, 3, 1));
}

TEST(OpenVino, TakesCaffesParametersOfPriorsIfTheyAreUnset) {
  const auto priors = [](const std::string& type, const std::string& attributes) {
    ir_writer model;
    const std::vector sizes{model.constant<std::int64_t>("i64", {1, 1}),
                            model.constant<std::int64_t>("i64", {8, 8})};
    model.result(
        model.add(type, R"(offset="0.5" variance="1" flip="0" img_h="0" step_w="0.0" )" + attributes, sizes));
    return interpret(read(model)).at(0).reals();
  };
  const auto centred = ElementsAre(0.25, 0.25, 0.75, 0.75, 1, 1, 1, 1);
  EXPECT_THAT(priors("PriorBox", R"(min_size="4")"), centred);
  EXPECT_THAT(priors("PriorBoxClustered", R"(width="4" height="4")"), centred);
  EXPECT_THAT(message_of<unsupported>([&] { priors("PriorBox", R"(min_size="4" img_size="300")"); }),
              HasSubstr("PriorBox with img_size = 300"));
}

TEST(OpenVino, TakesAnOpsetForTheNewestVersionThatItHolds) {
  const auto labelled = [](const std::string& type, const std::string& attributes, int opset) {
    ir_writer model;
    const int x = model.parameter("2");
    std::vector inputs{x, x};
    if (type == "Gather")
      inputs = {x, model.constant<std::int32_t>("i32", {2}), model.constant<std::int32_t>("i32", {0})};
    model.result(model.add(type, attributes, inputs, opset));
    return interpret(read(model), {floats({2}, {1, 2})}).at(0).reals();
  };
  EXPECT_THAT(labelled("Add", "", 6), ElementsAre(2, 4));
  EXPECT_THAT(labelled("Gather", "", 13), ElementsAre(0));
  EXPECT_THAT(message_of<invalid_input>([&] { labelled("Gather", "", 6); }), HasSubstr("out of range"));
  EXPECT_THAT(message_of<unsupported>([&] { labelled("Add", "", openvino::newest_opset + 1); }),
              HasSubstr("the operation Add of opset"));
  EXPECT_THAT(message_of<unsupported>([&] { labelled("BatchNormInference", "", 4); }),
              HasSubstr("BatchNormInference of opset4"));
}

TEST(OpenVino, TakesWhatOldConvertersSayTwice) {
  const auto padded = [](const std::string& mode, bool has_value) {
    ir_writer model;
    const int one = model.constant<std::int64_t>("i64", {1});
    std::vector inputs{model.parameter("1"), one, one};
    if (has_value) inputs.push_back(model.constant<float>("f32", {7}, ""));
    model.result(model.add(
        "Pad", fmt::format(R"(pad_mode="{}" pad_value="7.0" pads_begin="1" pads_end="1")", mode), inputs));
    return interpret(read(model), {floats({1}, {3})}).at(0).reals();
  };
  EXPECT_THAT(padded("constant", true), ElementsAre(7, 3, 7));
  EXPECT_THAT(padded("edge", false), ElementsAre(3, 3, 3));
  EXPECT_THAT(message_of<unsupported>([&] { padded("constant", false); }), HasSubstr("pad_value"));

  ir_writer model;
  model.result(
      model.add("MaxPool", R"(kernel="2" exclude-pad="true" pool-method="max")", {model.parameter("1,1,2")}));
  EXPECT_THAT(interpret(read(model), {floats({1, 1, 2}, {3, 4})}).at(0).reals(), ElementsAre(4));
}

TEST(OpenVino, GathersZerosOutsideTheAxis) {
  const auto gathered = [](std::int32_t axis) {
    ir_writer model;
    const std::vector inputs{model.parameter("?,2"), model.parameter("4", "i32"),
                             model.constant<std::int32_t>("i32", {axis})};
    model.result(model.add("Gather", "", inputs, 8));
    return interpret_plan(read(model),
                          {floats({2, 2}, {infinity, 2, 3, 4}),
                           host_tensor::from_reals(data_types::i32, {4}, std::vector<double>{2, -1, -3, 0})})
        .at(0)
        .reals();
  };
  EXPECT_THAT(gathered(0), ElementsAre(0, 0, 3, 4, 0, 0, infinity, 2));
  EXPECT_THAT(gathered(-1), ElementsAre(0, 2, 0, infinity, 0, 4, 0, 3));
}

TEST(OpenVino, SlicesBackwardsFromBeforeTheAxisAtItsFirstElement) {
  for (const std::string type : {"Slice", "StridedSlice"}) {
    ir_writer model;
    const auto list = [&](std::int64_t entry) { return model.constant<std::int64_t>("i64", {entry}); };
    model.result(model.add(type, "", {model.parameter("?"), list(-10), list(-5), list(-1)}, 8));
    EXPECT_THAT(interpret_plan(read(model), {floats({4}, {1, 2, 3, 4})}).at(0).reals(), ElementsAre(1))
        << type;
  }
}

TEST(OpenVino, RollsAnEmptyAxis) {
  ir_writer model;
  const int zero = model.constant<std::int64_t>("i64", {0});
  model.result(model.add("Roll", "", {model.parameter("?"), zero, zero}, 7));
  EXPECT_EQ(interpret_plan(read(model), {floats({0}, {})}).at(0).shape(), tensor{0});
}

TEST(OpenVino, KeepsANanOrAnInfinityInItsOwnBins) {
  ir_writer model;
  model.result(model.add("AdaptiveAvgPool", "",
                         {model.parameter("1,1,?"), model.constant<std::int64_t>("i64", {3})}, 8));
  EXPECT_THAT(
      interpret_plan(read(model), {floats({1, 1, 5}, {not_a_number, 1, 2, 3, infinity})}).at(0).reals(),
      ElementsAre(IsNan(), 2, infinity));
}

TEST(OpenVino, AttendsToNothingWithZeros) {
  const auto attended = [](const std::string& type, const host_tensor& mask) {
    ir_writer model;
    const int x = model.parameter("1,2,1");
    model.result(model.add("ScaledDotProductAttention", "", {x, x, x, model.parameter("2,2", type)}, 13));
    return interpret_plan(read(model), {floats({1, 2, 1}, {3, 4}), mask}).at(0).reals();
  };
  EXPECT_THAT(attended("f32", floats({2, 2}, {0, -infinity, -infinity, -infinity})), ElementsAre(3, 0));
  EXPECT_THAT(attended("boolean", floats({2, 2}, {0, 0, 0, 1}).converted(data_types::boolean)),
              ElementsAre(0, 4));
}

TEST(OpenVino, SaturatesBytes) {
  using numbers = std::vector<double>;
  const auto result = [](const std::string& type, data_types bytes, const std::vector<numbers>& operands,
                         const std::string& attributes = "") {
    ir_writer model;
    std::vector<int> inputs;
    std::vector<host_tensor> values;
    for (const numbers& each : operands) {
      inputs.push_back(model.parameter("1,1,?", bytes == data_types::u8 ? "u8" : "i8"));
      values.push_back(host_tensor::from_reals(bytes, {1, 1, std::ssize(each)}, each));
    }
    if (type.starts_with("Reduce")) inputs.push_back(model.constant<std::int64_t>("i64", {2}));
    const host_tensor found =
        interpret_plan(read(model.result(model.add(type, attributes, inputs, 4))), values).at(0);
    EXPECT_EQ(found.type(), bytes) << type;
    return found.reals();
  };
  using enum data_types;
  const numbers x{100, -100, -128, 127};
  const numbers y{100, 100, -1, -128};
  EXPECT_THAT(result("Add", u8, {{200, 3}, {100, 5}}), ElementsAre(255, 8));
  EXPECT_THAT(result("Subtract", u8, {{200, 3}, {100, 5}}), ElementsAre(100, 0));
  EXPECT_THAT(result("Add", i8, {x, y}), ElementsAre(127, 0, -128, -1));
  EXPECT_THAT(result("Multiply", i8, {x, y}), ElementsAre(127, -128, 127, -128));
  EXPECT_THAT(result("Divide", i8, {x, y}), ElementsAre(1, -1, 127, -1));
  EXPECT_THAT(result("SquaredDifference", i8, {x, y}), ElementsAre(0, 127, 127, 127));
  EXPECT_THAT(result("PReLU", i8, {x, y}), ElementsAre(100, -128, 127, 127));
  EXPECT_THAT(result("Negative", i8, {x}), ElementsAre(-100, 100, 127, -127));
  EXPECT_THAT(result("Abs", i8, {x}), ElementsAre(100, 100, 127, 127));
  EXPECT_THAT(result("ReduceSum", u8, {{200, 100}}), ElementsAre(255));
  EXPECT_THAT(result("ReduceL1", i8, {x}), ElementsAre(127));
  EXPECT_THAT(result("ReduceProd", i8, {{100, -100}}), ElementsAre(-128));
  EXPECT_THAT(result("MatMul", i8, {x, y}, R"(transpose_b="true")"), ElementsAre(-128));
  EXPECT_THAT(result("Convolution", i8, {x, y}), ElementsAre(-128));
  EXPECT_THAT(result("AvgPool", u8, {{200, 3, 100, 255}}, R"(kernel="2")"), ElementsAre(102, 52, 178));
  EXPECT_THAT(message_of<unsupported>([&] { result("Power", i8, {x, y}); }), HasSubstr("Power with 8-bit"));
}

TEST(OpenVino, LosesNoDigitOfAWideConstant) {
  const auto whole = []<class Element>(const std::string& type, Element number) {
    ir_writer model;
    const int wide = model.constant<Element>(type, {number});
    model.result(model.add("Convert", R"(destination_type="i64")", {model.add("Add", "", {wide, wide})}));
    return interpret(read(model)).at(0).integers();
  };
  EXPECT_THAT(whole("f64", 16777217.0), ElementsAre(33554434));
  EXPECT_THAT(whole("u64", (std::uint64_t{1} << 63U) + 1), ElementsAre(2));
}

TEST(OpenVino, TakesWeightsOfFourBitsAndIndicesOfAnyType) {
  ir_writer model;
  const int levels = model.constant<std::uint8_t>("i4", {0x87, 0x0F}, "3");
  const int weights = model.add("Convert", R"(destination_type="f32")", {levels});
  model.result(model.add(
      "Gather", "",
      {weights, model.constant<std::uint64_t>("u64", {2, 1, 0}), model.constant<std::uint32_t>("u32", {0})}));
  EXPECT_THAT(interpret(read(model)).at(0).reals(), ElementsAre(-1, -8, 7));
}

TEST(OpenVino, NeedsUtf8UnlessTheFileDeclaresAnotherEncoding) {
  EXPECT_THAT(complaint("n0", "caf\xe9"),
              HasSubstr(R"(is not UTF-8 text: it has the byte 0xe9 after "caf")"));
  EXPECT_THAT(complaint("numpy", "\xff"), HasSubstr("is not UTF-8"));
  const ir_writer model = difference();
  const std::string declared =
      R"(<?xml version="1.0" encoding="ISO-8859-1"?>)" + replaced(model.xml(), "n0", "caf\xe9");
  EXPECT_THAT(read(declared, model.weights()).get_input_ids(), ElementsAre("café"));
  expect_difference(
      read(replaced(model.xml(), "</net>", "<meta_data path=\"caf\xe9\"/></net>"), model.weights()));
}

TEST(OpenVino, EveryNameOfATensorStandsForIt) {
  const ir_writer model = difference();
  const topology named = read(
      replaced(model.xml(), R"(<port id="7"/>)", R"(<port id="7" names="12,pixels,x.1"/>)"), model.weights());
  EXPECT_THAT(named.get_input_ids(), ElementsAre("pixels"));
  EXPECT_THAT(named.get_aliases(),
              ElementsAre(testing::Pair("12", "pixels"), testing::Pair("x.1", "pixels")));
}

TEST(OpenVino, OnlyTheOlderSuppressionsFillTheirResultUp) {
  const auto rows = [](int opset) {
    ir_writer model;
    const int boxes = model.constant<float>("f32", {0, 0, 4, 4, 0, 0, 4, 5, 8, 8, 9, 9}, "1,3,4");
    const int scores = model.constant<float>("f32", {0.5F, 0.4F, 0, 0.1F, 0.9F, 0}, "1,2,3");
    model.result(model.add(
        "NonMaxSuppression", "",
        {boxes, scores, model.constant<std::int64_t>("i64", {2}), model.constant<float>("f32", {0.5F})},
        opset, opset < 5 ? 1 : 3));
    return interpret(read(model)).at(0).integers();
  };
  EXPECT_THAT(rows(9), ElementsAre(0, 1, 1, 0, 0, 0));
  EXPECT_THAT(rows(4), ElementsAre(0, 1, 1, 0, 0, 0, -1, -1, -1, -1, -1, -1));
  EXPECT_THAT(rows(3), ElementsAre(0, 1, 1, 0, 0, 0, -1, -1, -1));
}

// Running sums of the first input, which start from the second.
topology summing(const std::string& from = "<body>", const std::string& to = "<body>") {
  ir_writer inner;
  const int part = inner.parameter("1");
  inner.result(inner.add("Add", "", {part, inner.parameter("1")}));
  const std::string body =
      replaced(replaced(inner.xml(), R"(<net version="11">)", "<body>"), "</net>", "</body>");
  const std::string links = R"(<port_map>
      <input external_port_id="0" internal_layer_id="0" axis="0" start="-1" end="0" stride="-1"/>
      <input external_port_id="1" internal_layer_id="1"/>
      <output external_port_id="7" internal_layer_id="3" axis="0"/>
    </port_map><back_edges><edge from-layer="3" to-layer="1"/></back_edges>)";
  ir_writer model;
  const int x = model.parameter("?");
  model.result(model.add("TensorIterator", "", {x, model.parameter("1")}));
  const std::string head = R"(type="TensorIterator" version="opset1">)";
  return read(replaced(model.xml(), head, replaced(head + links + body, from, to)), "");
}

TEST(OpenVino, GoesThroughATensor) {
  EXPECT_THAT(interpret(summing(), {floats({3}, {1, 2, 4}), floats({1}, {10})}).at(0).reals(),
              ElementsAre(14, 16, 17));
  EXPECT_EQ(interpret(summing(), {floats({0}, {}), floats({1}, {10})}).at(0).shape(), tensor{0});
}

TEST(OpenVino, ChecksTheLinksOfABody) {
  const auto fault = [](const std::string& from, const std::string& to) {
    return message_of<error>([&] { summing(from, to); });
  };
  EXPECT_THAT(fault(R"(from-layer="3")", R"(from-layer="2")"), HasSubstr("no Result with the id 2"));
  EXPECT_THAT(fault(R"(external_port_id="1")", R"(external_port_id="2")"), HasSubstr("reads input 2"));
  EXPECT_THAT(fault(R"(<input external_port_id="1" internal_layer_id="1"/>)", ""),
              HasSubstr("nothing leads to the Parameter"));
  EXPECT_THAT(fault(R"(start="-1")", R"(start="1")"), HasSubstr("do not tile a whole axis"));
}

TEST(OpenVino, ListsAllThatItLacksAtOnce) {
  ir_writer model;
  int x = model.parameter("1,2,4,4");
  x = model.add("CTCGreedyDecoder", R"(ctc_merge_repeated="true")", {x, x});
  x = model.add("CTCGreedyDecoder", R"(ctc_merge_repeated="true")", {x, x});
  x = model.add("Add", R"(auto_broadcast="pdpd")", {x, model.constant<char>("u3", {1})});
  x = model.add("ReLU", R"(negative_slope="0.1")", {x});
  x = model.add("MaxPool", R"(kernel="2,2")", {x}, 99);
  model.result(model.add("Scan", "", {x, model.parameter("...")}, 5));
  EXPECT_EQ(message_of<unsupported>([&] { read(model); }), R"(the model uses what clinfer does not support:
  Add with auto_broadcast = pdpd (layer "n4")
  Const with the type u3 (layer "n3")
  Parameter with a rank that is not declared (layer "n7")
  ReLU with the attribute negative_slope (layer "n5")
  the operation CTCGreedyDecoder of opset1 (layer "n1" and 1 more)
  the operation MaxPool of opset99 (layer "n6")
  the operation Scan of opset5 (layer "n8"))");
  EXPECT_THAT(complaint<unsupported>(R"(version="11")", R"(version="7")"), HasSubstr("IR version is 7"));
  EXPECT_THAT(complaint<unsupported>("?, 2", "1,1,1,1,1,1,1,1,1"), HasSubstr("rank 9"));
  EXPECT_THAT(complaint<unsupported>("<edges>", "<pre-process><channel/></pre-process><edges>"),
              HasSubstr("mean values"));
}

TEST(OpenVino, ChecksAConstantAgainstTheWeights) {
  EXPECT_THAT(complaint(R"(offset="1")", R"(offset="2")"), AllOf(HasSubstr("n1"), HasSubstr("cut short")));
  EXPECT_THAT(complaint(R"(offset="1")", R"(offset="-1")"), HasSubstr("offset -1"));
  EXPECT_THAT(complaint(R"(offset="1")", R"(offset="9223372036854775807")"), HasSubstr("overflows"));
  EXPECT_THAT(complaint(R"(shape="2")", R"(shape="10000,10000")"), HasSubstr("but its size is 4"));
  EXPECT_THAT(complaint(R"(size="4")", R"(size="4x")"), HasSubstr(R"(size is "4x"; expected an integer)"));
  EXPECT_THAT(
      message_of<invalid_input>([] { read(difference().xml(), "version https://git-lfs.github.com"); }),
      HasSubstr("Git LFS"));
}

TEST(OpenVino, SharesEqualRangesAndBoundsOverlappingOnes) {
  const auto read_ranges = [](int step) {
    ir_writer model;
    std::vector<int> parts;
    parts.reserve(40);
    for (int part = 0; part < 40; ++part) {
      parts.push_back(model.add(
          "Const", fmt::format(R"(element_type="u8" shape="90" offset="{}" size="90")", part * step)));
    }
    return read(model.result(model.add("Concat", R"(axis="0")", parts)).xml(), std::string(130, '\1'));
  };
  EXPECT_EQ(interpret(read_ranges(0)).at(0).count(), 3600);
  EXPECT_THAT(message_of<invalid_input>([&] { read_ranges(1); }), HasSubstr("16 times over"));
}

TEST(OpenVino, RefusesTheWeightsOfAnotherPrecision) {
  ir_writer model;
  model.result(model.add("Const", R"(element_type="f16" shape="500" offset="0" size="1000")"));
  EXPECT_EQ(interpret(read(model.xml(), std::string(1064, '\0'))).at(0).count(), 500);
  EXPECT_THAT(message_of<invalid_input>([&] { read(model.xml(), std::string(2000, '\0')); }),
              HasSubstr("another precision"));
}

TEST(OpenVino, NamesWhatIsWrongWithTheGraph) {
  EXPECT_THAT(complaint(R"(from-layer="0")", R"(from-layer="3")"), HasSubstr("cycle"));
  EXPECT_THAT(complaint(R"(from-layer="0")", R"(from-layer="9")"), HasSubstr("no such port"));
  EXPECT_THAT(complaint(R"(to-port="1")", R"(to-port="0")"), HasSubstr("two edges"));
  EXPECT_THAT(complaint("<edge ", "<gone "), HasSubstr(R"(Convert "n2": no edge leads to input 1)"));
  EXPECT_THAT(complaint(R"(<layer id="1")", R"(<layer id="0")"), HasSubstr("two of port 7 of layer 0"));
  EXPECT_THAT(complaint("Result", "ReLU"), HasSubstr("no outputs"));
  EXPECT_THAT(complaint(R"(destination_type="f32")", ""), HasSubstr("destination_type is missing"));
}

TEST(OpenVino, RefusesForeignAndTruncatedFiles) {
  EXPECT_THAT(message_of<invalid_input>([] { read("<html/>", ""); }), HasSubstr("not an OpenVINO model"));
  EXPECT_THAT(message_of<invalid_input>([] { read("PK\x03\x04", ""); }), HasSubstr("ZIP"));
  EXPECT_THAT(complaint("</layers>", "</layer>"), HasSubstr("line 8"));
  const ir_writer model = difference();
  const std::string xml = model.xml();
  for (std::size_t size = 0; size < xml.size(); ++size) {
    EXPECT_THROW(read(xml.substr(0, size), model.weights()), invalid_input) << size;
  }
}

TEST(OpenVino, WalksALongChainWithoutRecursion) {
  ir_writer model;
  int x = model.parameter("1");
  for (int layer = 0; layer < 10'000; ++layer) x = model.add("Abs", "", {x});
  EXPECT_EQ(read(model.result(x)).get_nodes().size(), 10'001U);
}

TEST(OpenVino, HasItsOperationsInTheDocs) {
  std::string list;
  for (const openvino::operation_row& row : openvino::all_operations()) {
    list += fmt::format("{}{}", list.empty() ? "" : ", ", row.type);
    for (const int opset : row.opsets) {
      if (opset != 0) list += fmt::format("{}{}", opset == row.opsets.front() ? '-' : '/', opset);
    }
  }
  std::string page = contents_of(OPENVINO_PAGE);
  std::ranges::replace(page, '\n', ' ');
  EXPECT_NE(page.find(list), std::string::npos) << "docs/openvino.md should list:\n" << list;
}

}  // namespace
}  // namespace clinfer::test
