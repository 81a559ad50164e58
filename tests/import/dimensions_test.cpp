// What a file says of its inputs' dimensions, when a network runs, and once more from a saved copy.
#include <span>

#include "clinfer/load.hpp"
#include "clinfer/saved_model.hpp"
#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"
#include "import/openvino_writer.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;

std::vector<topology> with_saved_copy(const topology& model) {
  return {model, load_clinfer(serialize({model})).description};
}

memory floats(const std::vector<double>& values) {
  return to_memory(of(f32, {std::ssize(values)}, values));
}

// The form of a merged decoder. Its first step has no past, and computes from the encoder's states instead.
topology merged_decoder() {
  using namespace onnx;
  const auto branch_of = [](const std::string& name, const std::string& step) {
    return graph_attribute(name, {step}, {value("out")});
  };
  const model source{.inputs = {value("states", onnx::f32, {"length"}), value("past", onnx::f32, {"length"}),
                                value("use_cache_branch", onnx::boolean, {1})},
                     .nodes = {node("If", {"use_cache_branch"}, {"y"},
                                    {branch_of("then_branch", node("Add", {"states", "past"}, {"out"})),
                                     branch_of("else_branch", node("Neg", {"states"}, {"out"}))})}};
  return import_bytes(source.bytes());
}

TEST(Dimensions, OfOneNameNeedNotAgree) {
  for (const topology& model : with_saved_copy(merged_decoder())) {
    EXPECT_EQ(std::get<input_layout>(model.get_nodes().at(1).definition).to_string(), "f32 [length]");
    for (const engine& device : engines()) {
      network run(device, model);
      const auto step = [&](const std::vector<double>& past, double uses_cache) {
        run.set_input_data("states", floats({1, 2, 3}));
        run.set_input_data("past", floats(past));
        run.set_input_data("use_cache_branch", to_memory(of(data_types::boolean, {1}, {uses_cache})));
        return to_host_tensor(run.execute().at("y").get_memory()).reals();
      };
      EXPECT_THAT(step({}, 0), ElementsAre(-1, -2, -3));
      EXPECT_THAT([&] { step({10, 20}, 1); }, throws("the shapes 3 and 2"));
      EXPECT_THAT(step({10, 20, 30}, 1), ElementsAre(11, 22, 33));
    }
  }
}

TEST(Dimensions, StayWithinTheirBounds) {
  ir_writer source;
  const std::string xml = source.result(source.add("Negative", "", {source.parameter("2..3")})).xml();
  for (const topology& model : with_saved_copy(load_openvino(std::as_bytes(std::span(xml)), {}))) {
    network run(engines().front(), model);
    EXPECT_THAT([&] { run.set_input_data("n0", floats({1})); }, throws("is f32 1, but must be f32 [2..3]"));
    EXPECT_THAT([&] { run.set_input_data("n0", floats({1, 2, 3, 4})); }, throws("must be f32 [2..3]"));
    run.set_input_data("n0", floats({1, 2, 3}));
    EXPECT_THAT(to_host_tensor(run.execute().at("n1").get_memory()).reals(), ElementsAre(-1, -2, -3));
  }
}

}  // namespace
}  // namespace clinfer::test
