// What a program that holds an ONNX graph itself asks of the importer.
#include "clinfer/error.hpp"
#include "clinfer/onnx.hpp"
#include "import/helpers.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> reasons_for(const model& source) {
  const std::string file = source.bytes();
  return review_onnx(std::as_bytes(std::span(file)));
}

TEST(Review, GoesOnAfterARefusedNodeWhoseTypeIsDeclared) {
  model source{
      .inputs = {value("x", f32)},
      .nodes = {node("Relu", {"b"}, {"y"}), node("Relu", {"x"}, {"a"}), node("Unheard", {"a"}, {"b"})},
      .outputs = {value("y", f32), value("b", f32)}};
  EXPECT_THAT(reasons_for(source), ElementsAre("", "", "clinfer does not support the operator Unheard"));
  source.outputs.pop_back();
  EXPECT_THAT(reasons_for(source), ElementsAre(HasSubstr("reads a value"), "", HasSubstr("Unheard")));
}

TEST(Review, BlamesEachFaultOnItsNode) {
  const model source{
      .inputs = {value("x", f32), value("text", string)},
      .nodes = {node("Relu", {"x"}, {"a"}, {attribute("slope", 1)}), node("Add", {"x"}, {"b"}),
                node("Identity", {"text"}, {"c"}), node("Relu", {"x"}, {"d"}), node("Relu", {"x"}, {"y"})},
      .outputs = {value("d", i64), value("y", f32)}};
  EXPECT_THAT(reasons_for(source),
              ElementsAre(HasSubstr("the attribute slope"), HasSubstr("input 2 is missing"),
                          HasSubstr("string"), HasSubstr("declared as i64"), ""));
}

TEST(LentData, StandsForAModelsFiles) {
  const std::string file = model{
      .initializers = {external_tensor("y", {2}, "weights", "4")},
      .outputs = {
          value("y", f32)}}.bytes();
  const auto loaded_with = [&](const std::string& location, const std::vector<float>& elements) {
    return load_onnx_with_data(std::as_bytes(std::span(file)),
                               {{location, std::as_bytes(std::span(elements))}});
  };
  const topology net = loaded_with("weights", {1, 2, 3});
  const auto elements = std::get<memory>(net.get_nodes().at(0).definition).pointer<const float>();
  EXPECT_THAT(std::vector(elements.begin(), elements.end()), ElementsAre(2, 3));
  EXPECT_THAT(message_of<invalid_input>([&] { loaded_with("weights", {1, 2}); }), HasSubstr("cut short"));
  EXPECT_THAT(message_of<invalid_input>([&] { loaded_with("others", {1, 2, 3}); }), HasSubstr("\"weights\""));
}

}  // namespace
}  // namespace clinfer::test::onnx
