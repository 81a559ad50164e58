// What docs/models.md promises about files that nobody vouches for, in every reader.
#include "clinfer/error.hpp"
#include "clinfer/saved_model.hpp"
#include "core/limits.hpp"
#include "import/darknet_writer.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/memory_meter.hpp"
#include "import/native/container.hpp"
#include "import/npy.hpp"
#include "import/onnx_writer.hpp"
#include "import/openvino_writer.hpp"
#include "kernels/selector.hpp"
#include "passes/pipeline.hpp"
#include "support/test_case.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::HasSubstr;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::string times(std::size_t count, const std::string& text) {
  std::string all = text;
  all.reserve(count * text.size());
  while (all.size() < count * text.size()) all.append(all, 0, count * text.size() - all.size());
  return all;
}

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

topology from_xml(const std::string& xml) {
  return load_openvino(bytes_of(xml), {});
}

topology from_cfg(const std::string& cfg) {
  return darknet::load_text(cfg).description;
}

topology from_saved(const std::string& file) {
  return load_clinfer(bytes_of(file)).description;
}

std::string saved_file(const std::string& nodes, const std::string& settings = "{}") {
  const native::container whole(
      {{"nodes", native::array_of(nodes)}, {"settings", native::array_of(settings)}});
  std::string file;
  for (const std::string_view piece : whole.pieces()) file += piece;
  return file;
}

std::string saved_input(const std::vector<dimension>& shape) {
  topology network;
  network.output(network.input("x", {data_types::u8, shape}));
  const std::vector<std::byte> bytes = serialize({network});
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string ir_input(const std::string& shape) {
  ir_writer model;
  return model.result(model.parameter(shape)).xml();
}

std::string onnx_input(const std::vector<axis>& shape) {
  return model{.inputs = {value("y", f32, shape)}}.bytes();
}

std::string onnx_graph(const std::string& fields) {
  return field(7, fields) + field(8, field(2, 18));
}

std::string npy_file(const std::string& shape) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}";
  return std::string("\x93NUMPY\2\0", 8) + raw_bytes(std::vector{static_cast<std::uint32_t>(header.size())}) +
         header;
}

// The reader must give it without allocating more than `most_bytes`, which also shows that it is quick.
template <class Error = invalid_input, class Read>
std::string refusal(Read read, const std::string& file, std::size_t most_bytes = mebibyte) {
  return message_of<Error>([&] {
    const memory_meter meter(most_bytes);
    read(file);
  });
}

std::string call(int function, const std::string& input, const std::string& output,
                 const names& attributes = {}) {
  return node(std::to_string(function), {input}, {output}, attributes) + field(7, "local");
}

// From "a" to "b".
std::string function(int number, const names& nodes) {
  return field(1, std::to_string(number)) + field(10, "local") + field(4, "a") + field(5, "b") +
         repeated(7, nodes);
}

// Function 0 runs `innermost` 2^levels times.
model doubling(int levels, const std::string& innermost) {
  model result{.inputs = {value("x", f32, {1})},
               .nodes = {call(0, "x", "y")},
               .functions = {function(levels, {innermost})}};
  for (int level = 0; level < levels; ++level) {
    result.functions.push_back(function(level, {call(level + 1, "a", "t"), call(level + 1, "t", "b")}));
  }
  return result;
}

TEST(Limits, LetFiftyThousandNodesLoad) {
  constexpr std::size_t count = 50'000;
  model chain{.inputs = {value("0", f32, {1})}, .outputs = {value(std::to_string(count))}};
  ir_writer layers;
  int last = layers.parameter("1");
  for (std::size_t index = 0; index < count; ++index) {
    chain.nodes.push_back(node("Abs", {std::to_string(index)}, {std::to_string(index + 1)}));
    last = layers.add("Abs", "", {last});
  }
  const topology imported = import_bytes(chain.bytes());
  EXPECT_EQ(imported.get_nodes().size(), count + 1);
  EXPECT_EQ(load_clinfer(serialize({imported})).description.get_nodes().size(), count + 1);
  EXPECT_EQ(from_xml(layers.result(last).xml()).get_nodes().size(), count + 1);
  EXPECT_EQ(from_cfg(darknet::net(1, 1, 1) + times(count, "[avgpool]\n")).get_nodes().size(), count + 1);
}

TEST(Limits, OfTheHostsMemoryAreTheLibrarysOwnError) {
  const auto is_named = HasSubstr("the host has too little memory");
  EXPECT_THAT(refusal<out_of_memory>(from_cfg, darknet::net(1, 1, 1) + times(50'000, "[avgpool]\n")),
              is_named);
  topology heavy;
  heavy.output(heavy.data("w", memory::allocate({data_types::f32, tensor{1 << 20}})));
  const std::vector<std::byte> bytes = serialize({heavy});
  EXPECT_THAT(refusal<out_of_memory>(from_saved, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}),
              is_named);
  EXPECT_THAT(refusal<out_of_memory>([&](const std::string&) { serialize({heavy}); }, ""), is_named);
}

TEST(Limits, OnNodes) {
  constexpr std::size_t count = limits::most_nodes + 1;
  const auto is_named = HasSubstr("more than 1000000 nodes");
  EXPECT_THAT(refusal(import_bytes, onnx_graph(times(count, field(1, "")))), is_named);
  EXPECT_THAT(refusal(import_bytes, onnx_graph(times(count, field(5, "")))), is_named);
  EXPECT_THAT(refusal(import_bytes, doubling(30, node("Abs", {"a"}, {"b"})).bytes()), is_named);
  EXPECT_THAT(refusal(from_xml, "<net><layers>" + times(count, "<layer/>")), is_named);
  EXPECT_THAT(refusal(from_cfg, "[net]\n" + times(count, "[max]\n")), is_named);
  EXPECT_THAT(refusal(from_saved, saved_file(times(count, "{}\n"))), is_named);
}

TEST(Limits, OnEntries) {
  constexpr std::size_t count = limits::most_entries + 1;
  const auto is_named = HasSubstr("more than 10000000 attributes, connections and list entries");
  const std::string list = times(count, "1,");
  EXPECT_THAT(refusal(import_bytes, onnx_graph(field(1, times(count, field(1, ""))))), is_named);
  EXPECT_THAT(refusal(import_bytes, onnx_graph(field(1, field(5, field(8, list))))), is_named);
  EXPECT_THAT(refusal(from_xml, "<net>" + times(count, "<a>")), is_named);
  EXPECT_THAT(refusal(from_xml, ir_input(list)), is_named);
  EXPECT_THAT(refusal(from_cfg, "[net]\n" + times(count, "a=1\n")), is_named);
  EXPECT_THAT(refusal(from_saved, saved_file(list)), is_named);
  EXPECT_THAT(refusal(from_saved, saved_file("", "[" + list)), is_named);
  EXPECT_THAT(refusal(npy::read, npy_file(list)), is_named);
}

TEST(Limits, OnText) {
  const auto is_named = HasSubstr("more than 256 MiB of names and other text");
  const std::string text(limits::most_text_bytes + 1, ' ');
  EXPECT_THAT(refusal(from_xml, text), is_named);
  EXPECT_THAT(refusal(from_cfg, text), is_named);
  EXPECT_THAT(refusal(from_saved, saved_file(text)), is_named);
  const std::string named = node("Abs", {"a"}, {"b"}, {}, std::string(mebibyte, 'n'));
  EXPECT_THAT(refusal(import_bytes, doubling(9, named).bytes()), is_named);
}

// In each of these a small file names one long thing many times.
TEST(Limits, CountEveryCopy) {
  const std::string long_name(mebibyte, 'n');
  const auto is_text = HasSubstr("MiB of names");
  ir_writer layers;
  const int x = layers.parameter("1");
  std::string xml = layers.result(layers.add("Concat", R"(axis="0")", std::vector(300, x))).xml();
  EXPECT_THAT(refusal(from_xml, xml.replace(xml.find("n0"), 2, long_name), 8 * mebibyte), is_text);

  const model joined{.inputs = {value(long_name, f32, {1})},
                     .nodes = {call(0, long_name, "y")},
                     .functions = {function(0, {node("Sum", names(300, "a"), {"b"})})}};
  EXPECT_THAT(refusal(import_bytes, joined.bytes(), 8 * mebibyte), is_text);

  const auto is_entries = HasSubstr("list entries");
  const std::string list = field(1, "value_ints") + field(8, std::string(100'000, '\1'));
  EXPECT_THAT(refusal(import_bytes, doubling(7, node("Constant", {}, {"b"}, {list})).bytes(), 4 * mebibyte),
              is_entries);

  model pads{.initializers = {integer_list("x", integers(limits::most_entries / 100))}};
  for (int index = 0; index <= 100; ++index) {
    pads.nodes.push_back(node("Pad", {"x", "x"}, {std::to_string(index)}));
  }
  EXPECT_THAT(refusal(import_bytes, pads.bytes(), 100 * mebibyte), is_entries);
}

TEST(Limits, OnNesting) {
  const auto is_named = HasSubstr("nest more than 32 deep");
  std::string nested;
  for (int depth = 0; depth < 40; ++depth)
    nested = node("If", {"x"}, {"y"}, {graph_attribute("body", {nested})});
  EXPECT_THAT(refusal(import_bytes, model{.nodes = {nested}}.bytes()), is_named);

  model calls{.inputs = {value("x", f32, {1})}, .nodes = {call(0, "x", "y")}};
  for (int level = 0; level < 32; ++level) {
    calls.functions.push_back(
        function(level, {level < 31 ? call(level + 1, "a", "b") : node("Abs", {"a"}, {"b"})}));
  }
  EXPECT_EQ(import_bytes(calls.bytes()).get_nodes().size(), 2U);
  calls.functions.back() = function(31, {call(0, "a", "b")});
  EXPECT_THAT(refusal(import_bytes, calls.bytes()), is_named);
  EXPECT_THAT(refusal(from_saved, saved_file(times(100'000, "["))), is_named);
  for (const char* level : {"[/*]*/", R"(/*"*/[/*"*/)", "[//]\r", R"(["\"]",)"}) {
    EXPECT_THAT(refusal(from_saved, saved_file(times(40, level))), is_named) << level;
  }

  // IR has no nested graphs that are read, and nothing recurs over its elements.
  std::string xml = ir_input("1");
  xml.insert(xml.find("<edges>"), times(100'000, "<a>") + times(100'000, "</a>"));
  EXPECT_EQ(from_xml(xml).get_nodes().size(), 1U);
}

TEST(Limits, OnRank) {
  const auto is_named = HasSubstr("rank 9 (the limit is 8)");
  const std::string nine = times(8, "1,") + "1";
  EXPECT_THAT(refusal<unsupported>(import_bytes, onnx_input(std::vector<axis>(9, 1))), is_named);
  EXPECT_THAT(refusal<unsupported>(from_xml, ir_input(nine)), is_named);
  EXPECT_THAT(refusal<unsupported>(npy::read, npy_file(nine)), is_named);
  EXPECT_THAT(refusal<unsupported>(from_saved,
                                   saved_file(R"({"input": {"data_type": "u8", "shape": [)" + nine + "]}}")),
              is_named);
  EXPECT_NO_THROW(import_bytes(onnx_input(std::vector<axis>(8, 1))));
}

TEST(Limits, OnTheSizeOfATensorInAFile) {
  const auto is_named = HasSubstr("spans more than 2147483648 elements");
  EXPECT_NO_THROW(import_bytes(onnx_input({"n", 32768, 65536})));
  EXPECT_THAT(refusal(import_bytes, onnx_input({"n", 32769, 65536})), is_named);
  EXPECT_THAT(
      refusal(import_bytes, model{.initializers = {tensor_header("y", f32, {0, 32769, 65536})}}.bytes()),
      is_named);
  EXPECT_THAT(refusal(from_xml, ir_input("?,32769,65536")), is_named);
  EXPECT_THAT(refusal(from_cfg, darknet::net(1, 32769, 65536) + "[max]"), is_named);
  EXPECT_THAT(refusal(from_cfg, darknet::net(32769, 1, 1) + "[conv]\nfilters=65536"), is_named);
  EXPECT_THAT(refusal(from_saved, saved_input({"n", 32769, 65536})), is_named);
  EXPECT_THAT(refusal(npy::read, npy_file("32769, 65536")), is_named);
}

TEST(Limits, OnWhatAModelComputes) {
  const auto plan = [](const std::string& file) {
    const topology network = import_bytes(file);
    interpret_plan(network,
                   std::vector(network.get_input_ids().size(), host_tensor(data_types::f32, {1, 1, 1})));
  };
  const auto expanded = [](const std::string& source, const integers& shape) {
    return model{.inputs = {value("x", f32, {1, 1, 1})},
                 .initializers = {float_tensor("c", {1, 1, 1}, {1}), integer_list("shape", shape)},
                 .nodes = {node("Expand", {source, "shape"}, {"y"})}};
  };
  EXPECT_THAT(refusal<unsupported>(plan, expanded("c", {32769, 65536}).bytes()),
              HasSubstr("more than 2147483648 elements"));
  EXPECT_THAT(refusal<unsupported>(plan, expanded("x", {1 << 24, 1 << 24, 2}).bytes()),
              HasSubstr("more than 281474976710656 elements"));
}

TEST(Limits, KeepAnErrorShort) {
  names attributes;
  for (int index = 0; index < 1000; ++index) attributes.push_back(attribute(std::to_string(index), 1));
  const model source{.inputs = {value("x", f32, {1})},
                     .nodes = {node("Abs", {"x"}, {"y"}, attributes, std::string(mebibyte, 'n'))}};
  const std::string message = refusal<unsupported>(import_bytes, source.bytes(), 16 * mebibyte);
  EXPECT_LT(message.size(), mebibyte / 4);
  EXPECT_THAT(message, testing::EndsWith("and 744 uses of yet other things"));
}

// Of a model in which every name and symbol starts with `prefix`.
std::string kernel_sources(const std::string& prefix, const device_caps& device) {
  const auto id = [&](const char* name) { return prefix + name; };
  const topology network = import_bytes(model{
      .opset = 9,
      .inputs = {value(id("x"), f32, {id("batch"), 1, 4})},
      .initializers = {float_tensor(id("w"), {1, 1, 2}, {1, 2})},
      .nodes = {node("Conv", {id("x"), id("w")}, {id("a")}, {}, id("first")),
                node("MaxPool", {id("a")}, {id("b")}, {attribute("kernel_shape", integers{2})}),
                node("Softmax", {id("b")}, {id("c")}, {attribute("axis", -1)}),
                node("TopK", {id("c")}, {id("y"), id("i")}, {attribute("k", 1)})},
      .outputs = {value(id("y"))}}.bytes());
  const passes::target target = target_of(device, data_types::f32);
  std::vector<passes::packed_weights> weights;
  const graph program = passes::compile_program(from_topology(network, network.get_output_ids()), target,
                                                [&](const passes::packed_weights& packed, const auto&...) {
                                                  weights.push_back(packed);
                                                  return weights.size() - 1;
                                                });
  const std::vector<passes::plan_input> inputs{{layout(data_types::f32, tensor{2, 1, 4})}};
  const std::vector<passes::plan_output> outputs{{id("y")}};
  std::string sources;
  const passes::plan_request request{target, weights, inputs, outputs};
  for (const step& each : passes::compile_schedule(passes::compile_graph(program, request), request).steps) {
    for (const kernels::named_launch& launch :
         kernels::lower(each, {device, {kernels::matrix_core::portable}}).launches) {
      const kernel_source& source = std::get<kernel_launch>(launch.work).source;
      sources += source.entry + source.text;
    }
  }
  return sources;
}

TEST(Names, NeverReachKernelSource) {
  for (const device_caps& device : {plain_gpu(), hopper()}) {
    const std::string plain = kernel_sources("", device);
    EXPECT_THAT(plain, HasSubstr("top_k"));
    EXPECT_TRUE(kernel_sources("*/\"\\\n#error ", device) == plain);
  }
}

}  // namespace
}  // namespace clinfer::test::onnx
