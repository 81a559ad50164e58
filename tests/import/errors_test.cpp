// Models that are unsupported, wrong, damaged or hostile.
#include <random>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

template <class Error = invalid_input>
std::string complaint(const std::string& bytes) {
  return message_of<Error>([&] { import_bytes(bytes); });
}

model with_nodes(names nodes) {
  return {.inputs = {value("x", f32, {1, 1, 4})}, .nodes = std::move(nodes)};
}

std::string small_network() {
  return model{.inputs = {value("x", f32, {"n", 1, 4})},
               .initializers = {float_tensor("w", {1, 1, 2}, {1, 2}), integer_list("shape", {0, -1})},
               .nodes = {node("Conv", {"x", "w"}, {"c"}, {attribute("pads", integers{1, 0})}),
                         node("Constant", {}, {"k"}, {tensor_attribute("value", float_tensor("", {}, {6}))}),
                         node("Clip", {"c", "", "k"}, {"r"}), node("Reshape", {"r", "shape"}, {"y"})}}
      .bytes();
}

TEST(OnnxRefusals, OneErrorListsEverything) {
  model source = with_nodes({
      node("Frobnicate", {"x"}, {"a"}, {}, "first"),
      node("Frobnicate", {"a"}, {"b"}),
      node("Relu", {"b"}, {"c"}, {attribute("gain", 2.0F), attribute("bias", 1)}),
      node("Relu", {"c"}, {"d"}) + field(7, "com.example"),
      node("Relu", {"x"}, {"e", "indices"}),
      node("Cast", {"indices"}, {"f"}, {attribute("to", string)}),
      node("Pad", {"x", "x"}, {"j"}, {attribute("mode", "fold")}),
      node("Repeat", {"f"}, {"g"}, {graph_attribute("body", {node("Hidden", {}, {"h"})})}),
      node("BatchNormalization", {"x", "x", "x", "x", "x"}, {"i"}, {attribute("spatial", 0)}),
      node("Add", {"short", "short"}, {"y"}),
  });
  source.inputs.push_back(value("text", string, {1}));
  source.inputs.push_back(value("shapeless", f32));
  source.initializers.push_back(tensor_header("short", string, {0}));
  source.outputs.push_back(value("g", type_code{14}));
  EXPECT_EQ(complaint<unsupported>(source.bytes()), R"(the model uses what clinfer does not support:
  BatchNormalization with spatial = 0 (node "i")
  Cast with the element type string (node "f")
  Pad with mode = fold (node "j")
  Relu with the attribute bias (node "c")
  Relu with the attribute gain (node "c")
  an input whose rank is not declared (input "shapeless")
  output 2 of Relu (value "indices")
  the element type complex64 (output "g")
  the element type string (input "text" and 1 more)
  the operator Frobnicate (node "first" and 1 more)
  the operator Hidden (node "h")
  the operator Repeat (node "g")
  the operator com.example.Relu (node "d"))");
}

TEST(OnnxRefusals, WhatNothingReadsIsNoObstacle) {
  model source = with_nodes({node("Relu", {"x"}, {"y", "spare"})});
  source.initializers.push_back(tensor_header("notes", string, {0}));
  EXPECT_THAT(import_bytes(source.bytes()).get_output_ids(), ElementsAre("y"));
}

TEST(OnnxRefusals, OpsetsWithOtherMeanings) {
  model source = with_nodes({node("Reshape", {"x"}, {"y"}, {attribute("shape", integers{4})})});
  source.opset = 4;
  EXPECT_THAT(complaint<unsupported>(source.bytes()), HasSubstr("the operator Reshape at opset 4"));
  source = with_nodes({node("Relu", {"x"}, {"y"})});
  source.opset = 1000;
  EXPECT_THAT(complaint<unsupported>(source.bytes()), HasSubstr("opset 1000"));
}

TEST(OnnxErrors, WrongNodesAreNamed) {
  const std::vector<std::pair<names, std::string>> cases{
      {{node("Add", {"x", "b"}, {"a"}), node("Relu", {"a"}, {"b"})}, R"(cycle: "a" depends on itself)"},
      {{node("Relu", {"y"}, {"y"})}, "cycle"},
      {{node("Relu", {"ghost"}, {"y"}, {}, "r")}, R"(Relu "r": "ghost" is no input, initializer or output)"},
      {{node("Relu", {"x"}, {"z"})}, R"(output "y": "y" is no input)"},
      {{node("Relu", {"x"}, {"y"}), node("Neg", {"x"}, {"y"})}, R"("y" is defined twice)"},
      {{node("Add", {"x"}, {"y"})}, "input 2 is missing"},
      {{node("Relu", {"x", "x"}, {"y"})}, "takes no input 2"},
      {{node("Relu", {"x"}, {})}, "output 1 is missing"},
      {{node("Concat", {"x"}, {"y"})}, "the attribute axis is missing"},
      {{node("MaxPool", {"x"}, {"y"})}, "the attribute kernel_shape is missing"},
      {{node("Softmax", {"x"}, {"y"}, {attribute("axis", 1.0F)})}, "axis has a value of the wrong kind"},
      {{node("Conv", {"x", "x"}, {"y"}, {attribute("pads", integers{1})})}, "pads has 1 entries"},
      {{node("Conv", {"x", "x"}, {"y"}, {attribute("auto_pad", "SAME")})}, R"(auto_pad is "SAME")"},
  };
  for (const auto& [nodes, cause] : cases)
    EXPECT_THAT(complaint(with_nodes(nodes).bytes()), HasSubstr(cause));
}

TEST(OnnxErrors, AnOutputMustHaveItsDeclaredType) {
  model source = with_nodes({node("Less", {"x", "x"}, {"y"})});
  source.outputs = {value("y", f32)};
  EXPECT_THAT(complaint(source.bytes()), HasSubstr("declared as f32, but is boolean"));
}

TEST(OnnxErrors, ShapesAreCheckedAgainstTheDataBeforeAllocating) {
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  for (const integers& shape :
       {integers{2}, {-1}, {-1, -1}, {huge}, {huge + 1}, {huge, 4}, {1 << 20, 1 << 20}}) {
    EXPECT_THAT(complaint(model{.initializers = {float_tensor("y", shape, {1})}}.bytes()),
                HasSubstr(R"(initializer "y")"));
  }
  EXPECT_THAT(complaint<unsupported>(model{.initializers = {float_tensor("y", integers(9, 1), {1})}}.bytes()),
              HasSubstr("rank 9"));
}

TEST(OnnxFiles, CutShortAtAnyLengthAreRefused) {
  const std::string bytes = small_network();
  EXPECT_THAT(import_bytes(bytes).get_output_ids(), ElementsAre("y"));
  for (std::size_t length = 1; length < bytes.size(); ++length) {
    EXPECT_THAT(complaint(bytes.substr(0, length)), HasSubstr("cut short")) << "at " << length;
  }
}

TEST(OnnxFiles, DamagedAnywhereLoadOrAreRefused) {
  const std::string intact = small_network();
  std::mt19937 generator;
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string bytes = intact;
    bytes[generator() % bytes.size()] = static_cast<char>(generator());
    try {
      import_bytes(bytes);
    } catch (const invalid_input&) {
      ++refused;
    } catch (const unsupported&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 2500);
}

TEST(OnnxFiles, OfAnotherKindAreNamed) {
  EXPECT_THAT(complaint(""), HasSubstr("empty"));
  EXPECT_THAT(complaint("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(complaint("PK\x03\x04 archive/data.pkl"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(complaint("<!DOCTYPE html>"), HasSubstr("HTML"));
  EXPECT_THAT(complaint("hello, world\n"), HasSubstr("not an ONNX model"));
  EXPECT_THAT(complaint(float_tensor("t", {1}, {1})), HasSubstr("not an ONNX model"));
}

TEST(OnnxFiles, AreFoundByTheirExtensionInAnyCase) {
  const scratch_folder folder;
  const auto failure = [](const fs::path& file) { return message_of<invalid_input>([&] { load(file); }); };
  EXPECT_THAT(load(folder.write("mon modèle.ONNX", small_network())).get_output_ids(), ElementsAre("y"));
  EXPECT_THAT(failure(folder.write("net.pt", small_network())),
              AllOf(HasSubstr("net.pt"), HasSubstr("expected .onnx")));
  EXPECT_THAT(failure(folder / "absent.onnx"), AllOf(HasSubstr("absent.onnx"), HasSubstr("No such file")));
  fs::create_directory(folder / "folder.onnx");
  EXPECT_THAT(failure(folder / "folder.onnx"), HasSubstr("Is a directory"));
}

class ExternalData : public testing::Test {
 protected:
  fs::path write_model(const std::string& location, const std::string& offset = "",
                       const std::string& length = "") {
    return folder.write("model/net.onnx",
                        model{.initializers = {external_tensor("y", {2}, location, offset, length)}}.bytes());
  }
  static std::vector<double> values_in(const fs::path& file) { return interpret(load(file)).at(0).reals(); }
  static std::string failure(const fs::path& file) {
    return message_of<invalid_input>([&] { load(file); });
  }

  scratch_folder folder;
  std::string weights = raw_bytes(std::vector<float>{1, 2, 3});
};

TEST_F(ExternalData, IsReadAtAnyOffsetAndFromSubfolders) {
  folder.write("model/parts/data", "?" + weights);
  EXPECT_THAT(values_in(write_model("parts/data", "5", "8")), ElementsAre(2, 3));
  EXPECT_THAT(values_in(write_model("./parts/data", "1")), ElementsAre(1, 2));
}

TEST_F(ExternalData, MustBeThereAndWhole) {
  folder.write("model/data", weights);
  EXPECT_THAT(failure(write_model("other")), AllOf(HasSubstr(R"(data "other")"), HasSubstr("No such file")));
  EXPECT_THAT(failure(write_model("data", "8")), HasSubstr("cut short"));
  EXPECT_THAT(failure(write_model("data", "0", "12")), HasSubstr("12 bytes came"));
  EXPECT_THAT(failure(write_model("data", "18446744073709551612", "8")), HasSubstr("cut short"));
  EXPECT_THAT(failure(write_model("data", "-4")), HasSubstr("no offset or length"));
  EXPECT_THAT(complaint(contents_of(write_model("data"))), HasSubstr("load the model by its path"));
}

TEST_F(ExternalData, CannotLeaveTheModelsFolder) {
  const fs::path secret = folder.write("model-private/data", weights);
  for (const std::string& location :
       names{secret, "../model-private/data", "a/../../model-private/data", ""}) {
    EXPECT_THAT(failure(write_model(location)), HasSubstr("inside the model's folder"));
  }
  fs::create_symlink(secret, folder / "model/link");
  fs::create_directory_symlink(secret.parent_path(), folder / "model/door");
  EXPECT_THAT(failure(write_model("link")), HasSubstr("a link leads out"));
  EXPECT_THAT(failure(write_model("door/data")), HasSubstr("a link leads out"));
}

TEST_F(ExternalData, SharesEqualRangesAndBoundsOverlappingOnes) {
  folder.write("model/data", std::string(100, '\0'));
  const auto with_step = [&](int step) {
    model source{.outputs = {value("0"), value("39")}};
    std::string location = "data";
    for (int part = 0; part < 40; ++part, location.insert(0, "./")) {
      source.initializers.push_back(
          external_tensor(std::to_string(part), {15}, location, std::to_string(part * step)));
    }
    return folder.write("model/net.onnx", source.bytes());
  };
  const std::vector<host_tensor> shared = interpret(load(with_step(0)));
  EXPECT_EQ(shared.at(0).bytes().data(), shared.at(1).bytes().data());
  EXPECT_THAT(failure(with_step(1)), HasSubstr("16 times over"));
}

TEST_F(ExternalData, IsFoundThroughTheLinksOfACache) {
  const fs::path blob = write_model("net.data");
  fs::create_directory(folder / "snapshot");
  fs::create_symlink(blob, folder / "snapshot/linked.onnx");
  fs::create_symlink(folder.write("model/5f3a", weights), folder / "snapshot/net.data");
  EXPECT_THAT(values_in(folder / "snapshot/linked.onnx"), ElementsAre(1, 2));
}

TEST_F(ExternalData, IsFoundBesideTheTargetOfALinkedModel) {
  folder.write("model/net.data", weights);
  fs::create_symlink(write_model("net.data"), folder / "linked.onnx");
  EXPECT_THAT(values_in(folder / "linked.onnx"), ElementsAre(1, 2));
}

}  // namespace
}  // namespace clinfer::test::onnx
