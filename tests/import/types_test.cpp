// Element types that are held in wider ones. What is expected follows from ONNX's tables of their codes.
#include <limits>

#include "clinfer/error.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx::types {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using bytes = std::vector<std::uint8_t>;
using reals = std::vector<double>;

constexpr double endless = std::numeric_limits<double>::infinity();
constexpr type_code u16{4};
constexpr type_code e4m3{17};
constexpr type_code e4m3_fnuz{18};
constexpr type_code e5m2{19};
constexpr type_code e5m2_fnuz{20};
constexpr type_code u4{21};
constexpr type_code i4{22};
constexpr type_code e2m1{23};
constexpr type_code e8m0{24};
constexpr type_code u2{25};
constexpr type_code i2{26};
constexpr type_code e2m3{27};

reals result_of(names initializers, names nodes, const reals& x = {}) {
  const model source{.opset = 29,
                     .inputs = {value("x", f32, {"n"})},
                     .initializers = std::move(initializers),
                     .nodes = std::move(nodes)};
  return interpret_plan(import_bytes(source.bytes()),
                        {host_tensor::from_reals(data_types::f32, {std::ssize(x)}, x)})
      .at(0)
      .reals();
}

std::string to_float(const std::string& from) {
  return node("Cast", {from}, {"y"}, {attribute("to", f32)});
}

reals decoded(type_code type, std::int64_t count, const bytes& codes) {
  return result_of({raw_tensor("c", type, {count}, codes)}, {to_float("c")});
}

reals cast_through(type_code type, const reals& x, int saturates = 1) {
  return result_of(
      {},
      {node("Cast", {"x"}, {"c"}, {attribute("to", type), attribute("saturate", saturates)}), to_float("c")},
      x);
}

reals quantised_around(const std::string& zero_point, const reals& x) {
  return result_of(
      {float_tensor("scale", {}, {2}), zero_point},
      {node("Identity", {"zero"}, {"same"}), node("QuantizeLinear", {"x", "scale", "same"}, {"q"}),
       node("DequantizeLinear", {"q", "scale", "zero"}, {"y"})},
      x);
}

TEST(OnnxTypes, SmallIntegersAreUnpackedFromTheLowestBit) {
  EXPECT_THAT(decoded(i4, 3, {0x87, 0x0F}), ElementsAre(7, -8, -1));
  EXPECT_THAT(decoded(u4, 3, {0x87, 0x0F}), ElementsAre(7, 8, 15));
  EXPECT_THAT(decoded(i2, 4, {0b11'10'01'00}), ElementsAre(0, 1, -2, -1));
  EXPECT_THAT(
      result_of({tensor_header("c", u2, {5}) + repeated(5, integers{0b11'10'01'00, 2})}, {to_float("c")}),
      ElementsAre(0, 1, 2, 3, 2));
  EXPECT_THAT(message_of<invalid_input>([] { decoded(i4, 3, {0}); }), HasSubstr("cut short"));
}

TEST(OnnxTypes, SmallFloatsAreDecodedExactly) {
  EXPECT_THAT(decoded(e4m3, 4, {0x01, 0x38, 0xFE, 0x7F}), ElementsAre(0x1p-9, 1, -448, IsNan()));
  EXPECT_THAT(decoded(e4m3_fnuz, 3, {0x01, 0x7F, 0x80}), ElementsAre(0x1p-10, 240, IsNan()));
  EXPECT_THAT(decoded(e5m2, 4, {0x01, 0x7B, 0xFC, 0x7D}), ElementsAre(0x1p-16, 57344, -endless, IsNan()));
  EXPECT_THAT(decoded(e5m2_fnuz, 3, {0x01, 0xFF, 0x80}), ElementsAre(0x1p-17, -57344, IsNan()));
  EXPECT_THAT(decoded(e8m0, 4, {0, 127, 254, 255}), ElementsAre(0x1p-127, 1, 0x1p127, IsNan()));
  EXPECT_THAT(decoded(e2m1, 4, {0x31, 0xF5}), ElementsAre(0.5, 1.5, 3, -6));
  EXPECT_THAT(decoded(e2m3, 2, {0xC1, 0x0F}), ElementsAre(0.125, -7.5));
}

TEST(OnnxTypes, ACastRoundsToEvenAndSaturatesIfAsked) {
  EXPECT_THAT(cast_through(e4m3, {1.0625, 1.1875, 0x1p-10, 0x1.1p-10, 1e9, -endless, endless - endless}),
              ElementsAre(1, 1.25, 0, 0x1p-9, 448, -448, IsNan()));
  EXPECT_THAT(cast_through(e4m3, {464, 465}, 0), ElementsAre(448, IsNan()));
  EXPECT_THAT(cast_through(e5m2, {61439, -61440}, 0), ElementsAre(57344, -endless));
  EXPECT_THAT(cast_through(e2m1, {0.25, 0.75, 2.5, 5, 100}), ElementsAre(0, 1, 2, 4, 6));
  EXPECT_THAT(cast_through(i4, {-9, -8, 7, 8}), ElementsAre(-8, -8, 7, 7));
  EXPECT_THAT(result_of({integer_list("whole", {-9, 8})},
                        {node("Cast", {"whole"}, {"c"}, {attribute("to", i4)}), to_float("c")}),
              ElementsAre(7, -8));
  EXPECT_THAT(message_of<unsupported>([] { cast_through(e8m0, {1}); }), HasSubstr("float8e8m0"));
}

TEST(OnnxTypes, LevelsSaturateAtTheEndsOfTheZeroPointsType) {
  const reals x{-1e6, -3, 5, 1e6};
  EXPECT_THAT(quantised_around(raw_tensor("zero", i4, {}, bytes{1}), x), ElementsAre(-18, -4, 4, 12));
  EXPECT_THAT(quantised_around(raw_tensor("zero", u2, {}, bytes{1}), x), ElementsAre(-2, -2, 4, 4));
  EXPECT_THAT(quantised_around(raw_tensor("zero", u16, {}, bytes{3, 0}), x), ElementsAre(-6, -4, 4, 131064));
  EXPECT_THAT(quantised_around(raw_tensor("zero", e4m3, {}, bytes{0}), x), ElementsAre(-896, -3, 5, 896));
}

TEST(OnnxTypes, FloatWeightsTakeAScaleForEachBlock) {
  EXPECT_THAT(result_of({raw_tensor("w", e4m3, {1, 4}, bytes{0x38, 0x40, 0xB8, 0x30}),
                         float_tensor("scale", {1, 2}, {3, 10})},
                        {node("DequantizeLinear", {"w", "scale"}, {"y"}, {attribute("block_size", 2)})}),
              ElementsAre(3, 6, -10, 5));
}

TEST(OnnxTypes, NarrowInputsAndOutputsAreRefusedByName) {
  const model source{.inputs = {value("x", i4, {2})},
                     .nodes = {node("Cast", {"x"}, {"y"}, {attribute("to", e5m2)})},
                     .outputs = {value("y", e5m2)}};
  EXPECT_THAT(message_of<unsupported>([&] { import_bytes(source.bytes()); }),
              testing::AllOf(HasSubstr("int4 (input"), HasSubstr("float8e5m2 (output")));
}

TEST(OnnxTypes, AnIntegersPowerIsTruncatedOnlyWhereItIsNotWhole) {
  EXPECT_THAT(result_of({integer_list("base", {3, 9, 10, -2, 2})}, {node("Pow", {"base", "x"}, {"y"})},
                        {33, 0.5, 0.5, 3, -1}),
              ElementsAre(5559060566555523, 3, 3, -8, 0));
}

TEST(OnnxTypes, APackedBlockHasItsLowHalvesFirst) {
  bytes block(18, 0x88);
  block[0] = 0;
  block[1] = 0x40;  // A scale of 2.
  block[2] = 0xF1;
  reals expected(32);
  expected[0] = -14;
  expected[16] = 14;
  EXPECT_EQ(
      result_of({raw_tensor("c", u8, {18}, block)},
                {node("DequantizePacked", {"c"}, {"y"},
                      {attribute("format", std::string("gguf:q4_0")), attribute("shape", integers{32})})}),
      expected);
}

}  // namespace
}  // namespace clinfer::test::onnx::types
