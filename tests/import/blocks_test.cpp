// Weights in blocks. What is expected is worked out by hand from the operators' definitions.
#include "clinfer/error.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx::blocks {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using bytes = std::vector<std::uint8_t>;

constexpr type_code i4{22};

// Two rows of two blocks of 16 codes. Each block starts with the given byte, and goes on with zeros.
std::string codes(const integers& shape) {
  bytes all(32);
  all[0] = 0x21;
  all[8] = 0x43;
  all[16] = 0x65;
  all[24] = 0x87;
  return raw_tensor("codes", u8, shape, all);
}

std::string of_runtime(const std::string& written) {
  return written + field(7, "com.microsoft");
}

// It takes the rows 1 and 16 of the identity, and so gives those columns of the weights.
std::vector<double> product_of(const names& inputs, const names& attributes = {}) {
  names all{attribute("K", 17), attribute("N", 2), attribute("block_size", 16)};
  all.insert(all.end(), attributes.begin(), attributes.end());
  const model source{
      .inputs = {value("x", f32, {2, 17})},
      .initializers = {codes({2, 2, 8}), float_tensor("scales", {4}, {1, 2, 3, 4}),
                       raw_tensor("packed", u8, {2, 1}, bytes{0x10, 0xf2}),
                       float_tensor("floats", {2, 2}, {0.5, 0, 0, 0}), float_tensor("bias", {2}, {100, 200})},
      .nodes = {of_runtime(node("MatMulNBits", inputs, {"y"}, all))}};
  host_tensor rows(data_types::f32, {2, 17});
  rows.set_real(1, 1);
  rows.set_real(17 + 16, 1);
  return interpret_plan(import_bytes(source.bytes()), {rows}).at(0).reals();
}

TEST(MatMulNBits, TakesZeroPointsInEachForm) {
  EXPECT_THAT(product_of({"x", "codes", "scales"}), ElementsAre(-6, -6, -10, -4));
  EXPECT_THAT(product_of({"x", "codes", "scales", "packed"}), ElementsAre(2, 12, 4, -32));
  EXPECT_THAT(product_of({"x", "codes", "scales", "floats", "", "bias"}), ElementsAre(101.5, 218, 106, 228));
}

TEST(MatMulNBits, RefusesByName) {
  const names usual{"x", "codes", "scales"};
  EXPECT_THAT(message_of<unsupported>([] { product_of({"x", "codes", "scales", "", "packed"}); }),
              HasSubstr("g_idx"));
  EXPECT_THAT(message_of<unsupported>([&] { product_of(usual, {attribute("weight_prepacked", 1)}); }),
              HasSubstr("weight_prepacked"));
  EXPECT_THAT(message_of<unsupported>([&] { product_of(usual, {attribute("bits", 3)}); }),
              HasSubstr("bits = 3"));
  EXPECT_THAT(message_of<invalid_input>([&] { product_of(usual, {attribute("bits", 8)}); }),
              HasSubstr("elements"));
}

TEST(GatherBlockQuantized, ReadsTheCodesOfAProductThroughAReshape) {
  const model source{.initializers = {codes({2, 2, 8}), float_tensor("scales", {2, 2}, {1, 2, 3, 4}),
                                      integer_list("shape", {2, 16}), integer_list("rows", {-1})},
                     .nodes = {node("Reshape", {"codes", "shape"}, {"table"}),
                               of_runtime(node("GatherBlockQuantized", {"table", "rows", "scales"}, {"y"},
                                               {attribute("block_size", 16)}))}};
  const host_tensor row = interpret(import_bytes(source.bytes())).at(0);
  ASSERT_EQ(row.shape(), (tensor{1, 32}));
  EXPECT_THAT((std::vector{row.real(0), row.real(1), row.real(2), row.real(16), row.real(17)}),
              ElementsAre(-9, -6, -24, -4, 0));
}

TEST(DequantizeLinear, KeepsOnlyThePackedCodesOfFourBits) {
  const model source{.opset = 21,
                     .initializers = {raw_tensor("levels", i4, {3, 2}, bytes{0x78, 0x1f, 0x20}),
                                      float_tensor("scales", {2}, {1, 10})},
                     .nodes = {node("DequantizeLinear", {"levels", "scales"}, {"y"})}};
  const topology imported = import_bytes(source.bytes());
  EXPECT_THAT(interpret(imported).at(0).reals(), ElementsAre(-8, 70, -1, 10, 0, 20));
  EXPECT_EQ(std::ranges::count(imported.get_nodes(), "levels", &topology::node::id), 0);
}

}  // namespace
}  // namespace clinfer::test::onnx::blocks
