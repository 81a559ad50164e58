#include <protozero/pbf_reader.hpp>

#include <filesystem>

#include "clinfer/error.hpp"
#include "fuzz/seeds.hpp"
#include "import/files.hpp"
#include "import/npy.hpp"
#include "import/onnx/proto.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace onnx;

std::string weights(const std::string& name, const integers& shape) {
  return float_tensor(name, shape, std::vector(static_cast<std::size_t>(tensor(shape).count()), 0.5F));
}

model classifier() {
  return {.inputs = {value("x", f32, {"batch", 2, 4, 4})},
          .initializers = {weights("w", {2, 2, 3, 3}), weights("v", {2}), weights("m", {8, 3}),
                           weights("n", {8, 2}), integer_list("flat", {0, -1})},
          .nodes = {node("Conv", {"x", "w", "v"}, {"a"}, {attribute("pads", integers{1, 1, 1, 1})}),
                    node("BatchNormalization", {"a", "v", "v", "v", "v"}, {"b"}),
                    node("ConvTranspose", {"b", "w"}, {"c"}, {attribute("strides", integers{2, 2})}),
                    node("MaxPool", {"c"}, {"d"},
                         {attribute("kernel_shape", integers{3, 3}), attribute("strides", integers{4, 4})}),
                    node("Reshape", {"d", "flat"}, {"e"}), node("MatMul", {"e", "m"}, {"f"}),
                    node("MatMul", {"e", "n"}, {"g"}), node("Reshape", {"f", "flat"}, {"h"}),
                    node("Reshape", {"g", "flat"}, {"i"}),
                    node("Concat", {"h", "i"}, {"y"}, {attribute("axis", 1)})}};
}

model with_function_and_branch() {
  const std::string slope = field(1, "alpha") + field(20, 1) + field(21, "slope");
  const std::string function = field(1, "F") + field(10, "own") + field(4, "a") + field(5, "b") +
                               field(7, node("LeakyRelu", {"a"}, {"b"}, {slope})) + field(9, field(2, 13)) +
                               field(11, attribute("slope", 0.5F));
  const std::string call = node("F", {"x"}, {"t"}, {attribute("slope", 0.1F)}) + field(7, "own");
  return {.inputs = {value("x", f32, {3}), value("c", boolean, {})},
          .nodes = {node("If", {"c"}, {"y"},
                         {graph_attribute("then_branch", {call}, {value("t")}),
                          graph_attribute("else_branch", {node("Neg", {"x"}, {"e"})}, {value("e")})})},
          .functions = {function}};
}

// One node of a recent opset, which the installed cases may lack. An empty shape leaves an input out.
model single(const std::string& operation, const std::vector<integers>& shapes, const names& attributes,
             const names& lists = {}) {
  model result{.opset = 29, .initializers = lists};
  names inputs;
  for (const integers& shape : shapes) {
    inputs.push_back(shape.empty() ? "" : "x" + std::to_string(inputs.size()));
    if (!shape.empty()) result.inputs.push_back(value(inputs.back(), f32, {shape.begin(), shape.end()}));
  }
  for (const std::string& list : lists) inputs.emplace_back(clinfer::onnx::parse_tensor(list).name);
  result.nodes = {node(operation, inputs, {"y"}, attributes)};
  return result;
}

// The case's model, with its inputs as initializers: all of them, or those that are no floats.
std::string with_constant_inputs(const fs::path& folder, bool takes_floats) {
  const mapped_file file(folder / "model.onnx");
  protozero::pbf_reader fields(file.bytes().data(), file.bytes().size());
  std::string graph;
  std::string opsets;
  while (fields.next()) {
    if (fields.tag() == 7) {
      graph = fields.get_string();
    } else if (fields.tag() == 8) {
      opsets += field(8, fields.get_string());
    } else {
      fields.skip();
    }
  }
  for (const fs::path& path : fs::directory_iterator(folder / "test_data_set_0")) {
    if (!path.filename().string().starts_with("input")) continue;
    const std::string input(mapped_file(path).bytes());
    if (takes_floats || clinfer::onnx::parse_tensor(input).type != f32) graph += field(5, input);
  }
  return field(7, graph) + opsets;
}

}  // namespace

std::vector<std::string> onnx_seeds() {
  std::vector<std::string> seeds;
  for (const model& each : {
           classifier(),
           with_function_and_branch(),
           single("AffineGrid", {{1, 2, 3}}, {attribute("align_corners", 1)},
                  {integer_list("s", {1, 1, 2, 3})}),
           single("Attention", {{1, 3, 8}, {1, 5, 4}, {1, 5, 4}, {3, 5}},
                  {attribute("q_num_heads", 2), attribute("kv_num_heads", 1), attribute("is_causal", 1),
                   attribute("softcap", 2.0F), attribute("left_window_size", 2)}),
           single("Attention", {{1, 2, 3, 4}, {1, 2, 3, 4}, {1, 2, 3, 4}}, {attribute("is_causal", 1)}),
           single("CausalConvWithState", {{1, 2, 5}, {2, 1, 3}, {2}}, {attribute("dilation", 2)}),
           single("CenterCropPad", {{4, 5}}, {attribute("axes", integers{1, 0})},
                  {integer_list("s", {3, 6})}),
           single("Col2Im", {{1, 4, 4}},
                  {attribute("strides", integers{1, 1}), attribute("pads", integers{0, 0, 0, 0})},
                  {integer_list("image", {3, 3}), integer_list("block", {2, 2})}),
           single("GroupNormalization", {{1, 4, 3}, {4}, {4}}, {attribute("num_groups", 2)}),
           single("LpPool", {{1, 2, 5}}, {attribute("kernel_shape", integers{2}), attribute("p", 3)}),
           single("MaxRoiPool", {{1, 2, 4, 4}, {3, 5}}, {attribute("pooled_shape", integers{2, 2})}),
           single("RMSNormalization", {{2, 4}, {4}}, {attribute("axis", 1)}),
           single("Resize", {{1, 6, 6}, {}, {}},
                  {attribute("mode", "cubic"), attribute("antialias", 1), attribute("axes", integers{1, 2}),
                   attribute("keep_aspect_ratio_policy", "not_larger")},
                  {integer_list("sizes", {2, 3})}),
           single("RotaryEmbedding", {{1, 3, 8}, {1, 3, 2}, {1, 3, 2}}, {attribute("num_heads", 2)}),
           single("TensorScatter", {{1, 5, 2}, {1, 2, 2}}, {attribute("mode", "circular")},
                  {integer_list("s", {4})}),
       }) {
    seeds.push_back(each.bytes());
  }
  return seeds;
}

std::vector<std::string> onnx_conformance_seeds() {
  constexpr std::size_t most_bytes = 4096;
  std::vector<std::string> seeds;
  std::error_code absent;
  for (const fs::path& folder : fs::directory_iterator("/usr/share/libonnx-testdata/data/node", absent)) {
    for (const bool takes_floats : {false, true}) {
      try {
        std::string model = with_constant_inputs(folder, takes_floats);
        if (model.size() <= most_bytes) seeds.push_back(std::move(model));
      } catch (const invalid_input&) {
        break;  // An input is a sequence or an optional.
      }
    }
  }
  return seeds;
}

std::vector<std::string> tensor_seeds() {
  const auto numpy = [](char version, const std::string& header, std::size_t bytes) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length.front() = static_cast<char>(header.size());
    return "\x93NUMPY" + std::string{version, 0} + length + header + std::string(bytes, '\1');
  };
  return {npy::header_for({data_types::f32, {2, 3}}) + std::string(24, '\1'),
          npy::header_for({data_types::boolean, {}}) + '\1',
          numpy(1, "{'descr': '>f8', 'fortran_order': True, 'shape': (2L, 1, 3)}", 48),
          numpy(2, R"({"descr": "<u8", "fortran_order": True, "shape": (0, 3, 2)})", 0),
          numpy(3, "{'shape': (2,), 'descr': '=i2', 'fortran_order': False, }\n", 4),
          float_tensor("t", {2}, {1, 2}),
          tensor_header("t", bf16, {2}) + repeated(5, integers{0x3f80, 0}),
          tensor_header("t", f64, {1}) + field(10, raw_bytes(std::vector{0.5}))};
}

}  // namespace clinfer::test::fuzz
