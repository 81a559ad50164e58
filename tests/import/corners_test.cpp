// Values at the edges of what ONNX allows. What is expected is what ONNX Runtime gives.
#include <fmt/format.h>

#include <limits>

#include "clinfer/error.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

host_tensor tensor_of(data_types type, const tensor& shape, const std::vector<double>& elements) {
  return host_tensor::from_reals(type, shape, elements);
}

std::vector<double> planned(const model& source, const std::vector<host_tensor>& inputs = {}) {
  return interpret_plan(import_bytes(source.bytes()), inputs).at(0).reals();
}

std::string doubles(const std::string& name, const std::vector<double>& elements) {
  return raw_tensor(name, f64, {std::ssize(elements)}, elements);
}

std::string cast(const std::string& from, type_code type, const std::string& to = "y") {
  return node("Cast", {from}, {to}, {attribute("to", type)});
}

model with_doubles(names nodes) {
  return {.inputs = {value("x", f32, {"n"})},
          .initializers = {doubles("a", {16777217, 1700000001}), doubles("b", {16777216, 1700000000}),
                           doubles("huge", {1e300}), doubles("two", {2}), integer_list("last", {-1})},
          .nodes = std::move(nodes)};
}

std::vector<double> from_doubles(names nodes) {
  return planned(with_doubles(std::move(nodes)), {tensor_of(data_types::f32, {2}, {3, 4})});
}

TEST(OnnxDoubles, KeepAllTheirDigitsThroughChainsOfConstants) {
  EXPECT_THAT(from_doubles({cast("a", i64)}), ElementsAre(16777217, 1700000001));
  EXPECT_THAT(from_doubles({node("Greater", {"a", "b"}, {"y"})}), ElementsAre(1, 1));
  EXPECT_THAT(from_doubles({node("Sub", {"a", "b"}, {"d"}), cast("d", f32)}), ElementsAre(1, 1));
  EXPECT_THAT(from_doubles({node("Concat", {"b", "a"}, {"all"}, {attribute("axis", 0)}),
                            node("Gather", {"all", "last"}, {"one"}), node("Div", {"one", "two"}, {"half"}),
                            node("Ceil", {"half"}, {"whole"}), cast("whole", i32)}),
              ElementsAre(850000001));
  EXPECT_THAT(from_doubles({node("Constant", {}, {"c"}, {tensor_attribute("value", doubles("", {16777219}))}),
                            node("Clip", {"a", "two", "c"}, {"d"}), cast("d", i64)}),
              ElementsAre(16777217, 16777219));
  EXPECT_THAT(from_doubles({node("ReduceSum", {"a"}, {"d"}), cast("d", i64)}), ElementsAre(1716777218));
  EXPECT_THAT(from_doubles({node("ReduceMean", {"a"}, {"d"}), cast("d", i64)}), ElementsAre(858388609));
  EXPECT_THAT(from_doubles({node("Less", {"a", "huge"}, {"y"})}), ElementsAre(1, 1));
  EXPECT_THAT(from_doubles({cast("huge", f32)}), ElementsAre(infinity));
}

TEST(OnnxDoubles, MeetTheInputs) {
  const std::string shape = node("Shape", {"x"}, {"shape"});
  const std::string filled =
      node("ConstantOfShape", {"shape"}, {"d"}, {tensor_attribute("value", doubles("", {16777217}))});
  EXPECT_THAT(from_doubles({shape, filled, cast("d", f32)}), ElementsAre(16777216, 16777216));
  EXPECT_THAT(from_doubles({node("Pow", {"x", "two"}, {"y"})}), ElementsAre(9, 16));
  EXPECT_THAT(from_doubles({node("CastLike", {"two", "x"}, {"f"}), node("Mul", {"x", "f"}, {"y"})}),
              ElementsAre(6, 8));
  EXPECT_THAT(from_doubles({shape, filled, cast("d", i64)}), ElementsAre(16777217, 16777217));
  EXPECT_THAT(from_doubles({shape, filled, node("Equal", {"d", "b"}, {"y"})}), ElementsAre(0, 0));
  EXPECT_THAT(from_doubles({node("CastLike", {"x", "a"}, {"d"}), node("Mean", {"a", "d"}, {"y"})}),
              ElementsAre(8388610, 850000002.5));
}

TEST(OnnxCorners, ABackwardSliceFromBeforeTheAxisStartsAtItsFirstElement) {
  const auto backwards = [](std::int64_t start, std::int64_t end, const std::string& axes) {
    return planned({.inputs = {value("x", f32, {"n"})},
                    .initializers = {integer_list("start", {start}), integer_list("end", {end}),
                                     integer_list("back", {-1})},
                    .nodes = {node("Slice", {"x", "start", "end", axes, "back"}, {"y"})}},
                   {tensor_of(data_types::f32, {4}, {1, 2, 3, 4})});
  };
  EXPECT_THAT(backwards(-10, std::numeric_limits<std::int64_t>::min(), "back"), ElementsAre(1));
  EXPECT_THAT(backwards(-10, -5, ""), ElementsAre(1));
  EXPECT_THAT(backwards(-10, -4, ""), IsEmpty());
  EXPECT_THAT(backwards(-2, -5, ""), ElementsAre(3, 2, 1));
}

TEST(OnnxCorners, Col2ImKeepsANanOrAnInfinityInItsPlace) {
  const model source{.inputs = {value("x", f32, {1, 2, 4})},
                     .initializers = {integer_list("image", {2, 3}), integer_list("block", {1, 2})},
                     .nodes = {node("Col2Im", {"x", "image", "block"}, {"y"})}};
  EXPECT_THAT(
      planned(source, {tensor_of(data_types::f32, {1, 2, 4}, {not_a_number, 2, 3, 4, 5, 6, 7, infinity})}),
      ElementsAre(IsNan(), 7, 6, 3, 11, infinity));
}

// Two items of two steps, which start from a state of 5 and 6.
std::vector<double> last_state(const std::string& operation, std::int64_t gates, const std::string& state,
                               const std::vector<double>& lengths) {
  names inputs{"x", "w", "w", "", "lengths", "first"};
  names outputs{"", "hidden"};
  if (operation == "LSTM") {
    inputs.emplace_back("first");
    outputs.emplace_back("cell");
  }
  return planned({.inputs = {value("lengths", i32, {2})},
                  .initializers = {float_tensor("x", {2, 2, 1}, {1, 1, 1, 1}),
                                   float_tensor("w", {1, gates, 1}, std::vector<float>(gates, 1)),
                                   float_tensor("first", {1, 2, 1}, {5, 6})},
                  .nodes = {node(operation, inputs, outputs)},
                  .outputs = {value(state)}},
                 {tensor_of(data_types::i32, {2}, lengths)});
}

TEST(OnnxCorners, ARecurrentItemOfLengthZeroEndsInZeros) {
  const auto zero_and = [](double other) { return ElementsAre(0, testing::DoubleNear(other, 1e-5)); };
  EXPECT_THAT(last_state("LSTM", 4, "hidden", {0, 2}), zero_and(0.880700));
  EXPECT_THAT(last_state("LSTM", 4, "cell", {0, 2}), zero_and(7.008254));
  EXPECT_THAT(last_state("GRU", 3, "hidden", {0, 2}), zero_and(5.990872));
  EXPECT_THAT(last_state("RNN", 1, "hidden", {0, 2}), zero_and(0.964028));
}

TEST(OnnxCorners, ALengthOrAPlaceBeyondTheDataIsAnError) {
  const model reversal{.inputs = {value("numbers", i64, {1})},
                       .initializers = {float_tensor("x", {2, 1}, {1, 2})},
                       .nodes = {node("ReverseSequence", {"x", "numbers"}, {"y"})}};
  const model caching{
      .opset = 24,
      .inputs = {value("numbers", i64, {1})},
      .initializers = {float_tensor("x", {1, 4, 1}, {1, 2, 3, 4}), float_tensor("new", {1, 2, 1}, {8, 9})},
      .nodes = {node("TensorScatter", {"x", "new", "numbers"}, {"y"})}};
  const auto given = [](const model& source, double number) {
    return planned(source, {tensor_of(data_types::i64, {1}, {number})});
  };
  EXPECT_THAT(given(reversal, 2), ElementsAre(2, 1));
  EXPECT_THAT(given(caching, 2), ElementsAre(1, 2, 8, 9));
  for (const double wrong : {3, -1}) {
    const auto names_it =
        HasSubstr(fmt::format("index {} is out of range: an axis of size 3 allows 0 to 2", wrong));
    EXPECT_THAT(message_of<invalid_input>([&] { last_state("GRU", 3, "hidden", {wrong, 1}); }),
                HasSubstr("out of range"));
    EXPECT_THAT(message_of<invalid_input>([&] { given(reversal, wrong); }), names_it);
    EXPECT_THAT(message_of<invalid_input>([&] { given(caching, wrong); }),
                HasSubstr(fmt::format("the entries start at {}, but fit the cache only from 0 to 2", wrong)));
  }
}

TEST(OnnxCorners, MaxUnpoolChecksEveryIndex) {
  const auto unpooled = [](double index) {
    return planned(
        {.inputs = {value("places", i64, {1, 1, 2})},
         .initializers = {float_tensor("x", {1, 1, 2}, {5, 6})},
         .nodes = {node("MaxUnpool", {"x", "places"}, {"y"},
                        {attribute("kernel_shape", integers{2}), attribute("strides", integers{2})})}},
        {tensor_of(data_types::i64, {1, 1, 2}, {0, index})});
  };
  EXPECT_THAT(unpooled(3), ElementsAre(5, 0, 0, 6));
  for (const double wrong : {4, -1, -2})
    EXPECT_THAT(message_of<invalid_input>([&] { unpooled(wrong); }),
                HasSubstr(fmt::format("index {} is out of range", wrong)));
}

TEST(OnnxCorners, ARegionMustNameAnItemOfTheBatch) {
  const std::vector<std::string> constants{
      float_tensor("x", {1, 1, 1, 1}, {7}), float_tensor("box", {1, 4}, {0, 0, 0, 0}),
      float_tensor("boxes", {1, 1, 4}, {0, 0, 1, 1}), float_tensor("scores", {1, 1, 1}, {1})};
  const std::string align = node("RoiAlign", {"x", "box", "item"}, {"y"});
  const auto aligned = [&](double item, const std::vector<std::string>& nodes) {
    return planned({.inputs = {value("item", i64, {1})}, .initializers = constants, .nodes = nodes},
                   {tensor_of(data_types::i64, {1}, {item})});
  };
  const auto pooled = [&](double item) {
    return planned(
        {.inputs = {value("region", f32, {1, 5})},
         .initializers = constants,
         .nodes = {node("MaxRoiPool", {"x", "region"}, {"y"}, {attribute("pooled_shape", integers{1, 1})})}},
        {tensor_of(data_types::f32, {1, 5}, {item, 0, 0, 0, 0})});
  };
  EXPECT_THAT(pooled(0), ElementsAre(7));
  EXPECT_THAT(message_of<invalid_input>([&] { pooled(-1); }), HasSubstr("index -1 is out of range"));
  EXPECT_THAT(message_of<invalid_input>([&] { aligned(-1, {align}); }),
              HasSubstr("index -1 is out of range"));
  EXPECT_THAT(message_of<invalid_input>(
                  [&] { aligned(-1, {node("NonMaxSuppression", {"boxes", "scores"}, {"rows"}), align}); }),
              HasSubstr("index -1 is out of range"));
}

TEST(OnnxCorners, QLinearAveragePoolCountsAnOverhangAsPadding) {
  const auto means = [](std::int64_t size, const integers& pads) {
    const names window{attribute("kernel_shape", integers{size}), attribute("strides", integers{2}),
                       attribute("pads", pads), attribute("ceil_mode", 1), attribute("count_include_pad", 1)};
    return planned({.initializers = {raw_tensor("x", u8, {1, 1, 4}, std::vector<std::uint8_t>(4, 90)),
                                     float_tensor("scale", {}, {1})},
                    .nodes = {node("QLinearAveragePool", {"x", "scale", "", "scale", ""}, {"y"}, window) +
                              field(7, "com.microsoft")}});
  };
  EXPECT_THAT(means(3, {0, 0}), ElementsAre(90, 60));
  EXPECT_THAT(means(3, {1, 1}), ElementsAre(60, 90, 30));
  EXPECT_THAT(means(2, {0, 1}), ElementsAre(90, 90));
}

// Here it is PyTorch that is expected, as ONNX Runtime gives NaN.
TEST(OnnxCorners, AnExportedAtan2IsZeroAtTheOrigin) {
  const auto angle_with = [](const std::string& compared) {
    const model source{.inputs = {value("a", f32, {2}), value("b", f32, {2})},
                       .initializers = {raw_tensor("zero", f32, {}, std::vector<float>{0})},
                       .nodes = {node("Div", {"a", "b"}, {"ratio"}), node("Atan", {"ratio"}, {"angle"}),
                                 node("Less", {compared, "zero"}, {"is_left"}),
                                 node("Where", {"is_left", "a", "angle"}, {"y"})}};
    return planned(source,
                   {tensor_of(data_types::f32, {2}, {0, 1}), tensor_of(data_types::f32, {2}, {0, 1})});
  };
  const auto quarter = testing::DoubleNear(0.785398, 1e-6);
  EXPECT_THAT(angle_with("b"), ElementsAre(0, quarter));
  EXPECT_THAT(angle_with("a"), ElementsAre(IsNan(), quarter));
}

TEST(OnnxCorners, TextMustBeUtf8) {
  const std::string latin = "caf\xe9";
  const auto relu = [](const std::string& input, const std::string& symbol, const std::string& name) {
    return model{.inputs = {value(input, f32, {symbol})}, .nodes = {node("Relu", {input}, {"y"}, {}, name)}};
  };
  const model gelu{.opset = 20,
                   .inputs = {value("x", f32, {1})},
                   .nodes = {node("Gelu", {"x"}, {"y"}, {attribute("approximate", latin)})}};
  for (const model& source : {relu(latin, "n", ""), relu("x", latin, ""), relu("x", "n", latin), gelu}) {
    EXPECT_THAT(message_of<invalid_input>([&] { import_bytes(source.bytes()); }),
                HasSubstr(R"(is not UTF-8 text: it has the byte 0xe9 after "caf")"));
  }
  EXPECT_THAT(import_bytes(relu("café", "n", "").bytes()).get_input_ids(), ElementsAre("café"));
}

}  // namespace
}  // namespace clinfer::test::onnx
