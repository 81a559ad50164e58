// Functions and branches, of which ONNX's conformance cases have next to none.
#include "clinfer/error.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

host_tensor floats(const tensor& shape, const std::vector<double>& elements) {
  return host_tensor::from_reals(data_types::f32, shape, elements);
}

host_tensor first_output(const model& source, const std::vector<host_tensor>& inputs) {
  return interpret_plan(import_bytes(source.bytes()), inputs).at(0);
}

template <class Error>
std::string complaint(const model& source) {
  return message_of<Error>([&] { import_bytes(source.bytes()); });
}

std::string call(const std::string& name, const names& inputs, const names& outputs,
                 const names& attributes = {}) {
  return node(name, inputs, outputs, attributes) + field(7, "local");
}

// From "a" and "b" to "result".
std::string function(const std::string& name, const names& nodes, const names& defaults = {},
                     std::int64_t opset = 18) {
  return field(1, name) + field(10, "local") + repeated(4, names{"a", "b"}) + field(5, "result") +
         repeated(7, nodes) + repeated(11, defaults) + field(9, field(2, opset));
}

std::string reference(const std::string& name, const std::string& target) {
  return field(1, name) + field(20, 1) + field(21, target);
}

std::string conditional(const std::string& condition, const names& if_true, const names& if_false,
                        const std::string& output = "y") {
  return node("If", {condition}, {output},
              {graph_attribute("then_branch", if_true, {value("out")}),
               graph_attribute("else_branch", if_false, {value("out")})});
}

model with_functions(names nodes, names functions) {
  return {.inputs = {value("x", f32, {2})}, .nodes = std::move(nodes), .functions = std::move(functions)};
}

TEST(OnnxFunctions, AttributesComeFromTheCallOrTheFunctionOrTheOperator) {
  const std::string body = node("LeakyRelu", {"a"}, {"result"}, {reference("alpha", "slope")});
  const auto leak = [&](const names& attributes, const names& defaults) {
    const model source =
        with_functions({call("Leak", {"x"}, {"y"}, attributes)}, {function("Leak", {body}, defaults)});
    return first_output(source, {floats({2}, {-100, 1})}).real(0);
  };
  EXPECT_EQ(leak({attribute("slope", 0.5F)}, {attribute("slope", 0.25F)}), -50);
  EXPECT_EQ(leak({}, {attribute("slope", 0.25F)}), -25);
  EXPECT_NEAR(leak({}, {}), -1, 1e-6);
}

TEST(OnnxFunctions, NestAndKeepTheirNamesToThemselves) {
  const model source = with_functions(
      {call("Twice", {"x"}, {"a"}, {attribute("factor", 0.5F)}),
       call("Twice", {"a"}, {"y"}, {attribute("factor", 0.25F)})},
      {function("Twice", {call("Leak", {"a"}, {"x"}, {reference("slope", "factor")}),
                          call("Leak", {"x"}, {"result"}, {reference("slope", "factor")})}),
       function("Leak", {node("LeakyRelu", {"a"}, {"result"}, {reference("alpha", "slope")})})});
  EXPECT_THAT(first_output(source, {floats({2}, {-64, 3})}).reals(), ElementsAre(-1, 3));
}

TEST(OnnxFunctions, PassOnAnInputThatIsLeftOut) {
  const model source = with_functions({call("Floor", {"x"}, {"y"})},
                                      {function("Floor", {node("Clip", {"a", "b"}, {"result"})})});
  EXPECT_THAT(first_output(source, {floats({2}, {-5, 5})}).reals(), ElementsAre(-5, 5));
}

TEST(OnnxFunctions, HaveOverloadsAndOpsetsOfTheirOwn) {
  const std::string old_clip = node("Clip", {"a"}, {"result"}, {attribute("max", 1.0F)});
  const model source = with_functions(
      {call("F", {"x"}, {"y"}) + field(8, "old")},
      {function("F", {node("Neg", {"a"}, {"result"})}), function("F", {old_clip}, {}, 6) + field(13, "old")});
  EXPECT_THAT(first_output(source, {floats({2}, {-5, 5})}).reals(), ElementsAre(-5, 1));
}

TEST(OnnxFunctions, RefusalsNameTheCall) {
  const model source =
      with_functions({call("F", {"x"}, {"y"})}, {function("F", {node("Frobnicate", {"a"}, {"result"})})});
  EXPECT_THAT(complaint<unsupported>(source), HasSubstr(R"(the operator Frobnicate (node "y/result"))"));
}

// What PyTorch writes for `squeeze` along an axis of unknown size. The branches read a node that comes later.
model squeezing() {
  return {.inputs = {value("x", f32, {"rows", 2})},
          .initializers = {integer_list("first", {0}), integer_list("one", {1})},
          .nodes = {conditional("is_one", {node("Squeeze", {"minus", "first"}, {"out"})},
                                {node("Identity", {"minus"}, {"out"})}),
                    node("Shape", {"x"}, {"rows"}, {attribute("end", 1)}),
                    node("Equal", {"rows", "one"}, {"is_one"}), node("Neg", {"x"}, {"minus"})}};
}

TEST(OnnxIf, ChecksOnlyTheBranchThatTheShapesChoose) {
  const host_tensor row = first_output(squeezing(), {floats({1, 2}, {1, 2})});
  EXPECT_EQ(row.shape(), tensor{2});
  EXPECT_THAT(row.reals(), ElementsAre(-1, -2));
  EXPECT_EQ(first_output(squeezing(), {floats({2, 2}, {1, 2, 3, 4})}).shape(), (tensor{2, 2}));
}

TEST(OnnxIf, ReportsTheFaultOfTheChosenBranch) {
  model source = squeezing();
  source.initializers.back() = integer_list("one", {2});
  EXPECT_THAT(message_of<invalid_input>([&] { first_output(source, {floats({2, 2}, {1, 2, 3, 4})}); }),
              HasSubstr(R"(squeeze "out")"));
}

TEST(OnnxIf, AConstantConditionHidesWhatTheOtherBranchUses) {
  model source{
      .inputs = {value("x", f32, {})},
      .initializers = {raw_tensor("c", boolean, {}, std::vector<char>{0})},
      .nodes = {conditional("c", {node("Frobnicate", {"x"}, {"out"})}, {node("Neg", {"x"}, {"out"})})}};
  EXPECT_THAT(first_output(source, {floats({}, {2})}).reals(), ElementsAre(-2));

  source.initializers.clear();
  source.inputs.push_back(value("c", boolean, {}));
  EXPECT_EQ(complaint<unsupported>(source),
            "the model uses what clinfer does not support:\n  the operator Frobnicate (node \"out\")");
}

TEST(OnnxIf, BranchesMustAgreeInType) {
  const model source{
      .inputs = {value("x", f32, {}), value("c", boolean, {})},
      .nodes = {conditional("c", {node("IsNaN", {"x"}, {"out"})}, {node("Neg", {"x"}, {"out"})})}};
  EXPECT_THAT(complaint<invalid_input>(source),
              AllOf(HasSubstr("If"), HasSubstr("one is boolean, and the other f32")));
}

}  // namespace
}  // namespace clinfer::test::onnx
