#include "graph/graph.hpp"

#include <gtest/gtest.h>
#include <random>

#include "core/throws.hpp"
#include "graph/listing.hpp"
#include "graph/run_value.hpp"

namespace clinfer {
namespace {

using testing::ElementsAre;

const activation relu{activation_func::relu};

topology with_input() {
  topology net;
  net.input("x", {data_types::f32, {2, 3}});
  return net;
}

graph graph_of(const topology& net, const std::vector<primitive_id>& outputs) {
  return from_topology(net, outputs);
}

TEST(FromTopology, PutsInputsFirstAndEachNodeAfterWhatItReads) {
  topology net;
  net.add("sum", eltwise{}, {"act", "k"});
  net.add("act", relu, {"x"}, "layer");
  net.data("k", memory::allocate({data_types::f32, {3}}));
  net.input("x", {data_types::f32, {2, 3}});
  EXPECT_EQ(to_string(graph_of(net, {"sum", "act"})),
            "%0 = input \"x\"\n"
            "%1 = activation \"layer\" relu %0\n"
            "%2 = data \"k\"\n"
            "%3 = eltwise \"sum\" sum %1 %2\n"
            "output %3\n"
            "output %1\n");
}

TEST(FromTopology, NamesWhatIsMissing) {
  topology net = with_input();
  EXPECT_THAT([&] { graph_of(net, {}); }, throws("has no outputs"));
  EXPECT_THAT([&] { graph_of(net, {"y"}); }, throws("the output \"y\" is not a node"));
  net.add("a", relu, {"ghost"});
  EXPECT_THAT([&] { graph_of(net, {"a"}); }, throws("\"a\" reads \"ghost\", which is not a node"));
}

TEST(FromTopology, SpellsOutACycle) {
  topology net = with_input();
  net.add("entry", relu, {"a"});
  net.add("a", eltwise{}, {"x", "b"});
  net.add("b", relu, {"a"});
  EXPECT_THAT([&] { graph_of(net, {"entry"}); }, throws(R"(cycle: "a" reads "b" reads "a")"));

  topology loop;
  loop.add("a", relu, {"a"});
  EXPECT_THAT([&] { graph_of(loop, {"a"}); }, throws(R"(cycle: "a" reads "a")"));
}

TEST(FromTopology, TakesAChainDeeperThanTheStack) {
  constexpr std::size_t depth = 100'000;
  topology net = with_input();
  for (std::size_t level = depth; level > 0; --level) {
    net.add(std::to_string(level), relu, {level == 1 ? "x" : std::to_string(level - 1)});
  }
  const graph sorted = graph_of(net, {std::to_string(depth)});
  EXPECT_THAT(sorted.outputs, ElementsAre(depth));
  EXPECT_THAT(sorted[depth].inputs, ElementsAre(depth - 1));
}

TEST(Readers, CountEachReaderOnceAndKnowTheOutputs) {
  topology net = with_input();
  net.add("square", eltwise{eltwise_mode::prod}, {"x", "x"});
  net.add("act", relu, {"square"});
  const readers uses(graph_of(net, {"square", "act"}));
  EXPECT_THAT(uses.of(0), ElementsAre(1));
  EXPECT_TRUE(uses.has_one(0));
  EXPECT_FALSE(uses.has_one(1));
}

TEST(Rewrite, RenumbersInputsAndNamesTheNodeInAnError) {
  topology net = with_input();
  net.add("b", relu, {net.add("a", relu, {"x"})});
  const graph source = graph_of(net, {"b"});
  const graph shorter = rewrite(source, [](graph& result, node current, node_id id) {
    return id == 1 ? current.inputs[0] : result.add(std::move(current));
  });
  EXPECT_EQ(to_string(shorter), "%0 = input \"x\"\n%1 = activation \"b\" relu %0\noutput %1\n");

  const auto refuse = [](graph&, const node&, node_id) -> node_id { throw unsupported("not this"); };
  EXPECT_THAT([&] { rewrite(source, refuse); }, throws<unsupported>("input \"x\": not this"));
}

TEST(Verify, RefusesANodeThatReadsAhead) {
  graph network;
  network.add({.kind = primitive(relu), .inputs = {0}});
  EXPECT_THAT([&] { verify(network); }, throws<internal_error>("reads the later node"));
}

TEST(Verify, RefusesWrongShapesAndPrimitivesOutsideTheCore) {
  graph network;
  const value_type matrix{data_types::f32, {2, 3}};
  network.add({.kind = input_node{0}, .value = matrix});
  network.add({primitive(permute{{1, 0}}), {0}, {"turn"}, {data_types::f32, {3, 2}}});
  verify_types(network);
  network.nodes[1].value = matrix;
  EXPECT_THAT([&] { verify_types(network); },
              throws<internal_error>("\"turn\": it is f32 2x3, but should be f32 3x2"));
  network.nodes[1].kind = primitive(softmax{});
  EXPECT_THAT([&] { verify_types(network); }, throws<internal_error>("should have been expanded"));
}

TEST(RunSequences, KeepTheirTensorsWhateverBecomesOfTheirCopies) {
  std::minstd_rand dice;  // NOLINT(cert-msc*): tests must repeat
  std::vector<std::pair<run_sequence, std::vector<shared_tensor>>> all{
      {run_sequence(std::span<const shared_tensor>()), {}}};
  for (int round = 0; round < 500; ++round) {
    auto [sequence, expected] = all[all.size() - 1 - dice() % std::min<std::size_t>(all.size(), 3)];
    const std::size_t middle = dice() % (expected.size() + 1);
    const auto place =
        static_cast<std::int64_t>(std::array<std::size_t, 3>{0, middle, expected.size()}.at(dice() % 3));
    const shared_tensor added = on_host(host_tensor(data_types::f32, {}));
    expected.insert(expected.begin() + place, added);
    all.emplace_back(sequence.inserted(place, added), expected);
  }
  for (const auto& [sequence, expected] : all) EXPECT_TRUE(std::ranges::equal(sequence.tensors(), expected));
}

}  // namespace
}  // namespace clinfer
