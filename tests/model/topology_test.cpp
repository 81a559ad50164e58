#include "clinfer/topology.hpp"

#include <gmock/gmock.h>

#include "core/throws.hpp"

namespace clinfer {
namespace {

using testing::ElementsAre;

// Two results that no node reads, added before what they read.
topology branching() {
  topology net;
  net.add("left", softmax{}, {"sum"});
  net.add("right", softmax{}, {"sum"}, "head");
  net.add("sum", concatenation{}, {"x", "weights"});
  net.input("x", layout(data_types::f32, {2}));
  net.input("unused input", layout(data_types::f32, {2}));
  net.data("weights", memory::allocate(layout(data_types::f32, {2})));
  return net;
}

TEST(Topology, ItsOutputsAreTheUnreadPrimitives) {
  EXPECT_THAT(branching().get_input_ids(), ElementsAre("x", "unused input"));
  EXPECT_THAT(branching().get_output_ids(), ElementsAre("left", "right"));
}

TEST(Topology, MarkedOutputsKeepTheirOrder) {
  topology net = branching();
  for (const char* id : {"sum", "left", "sum"}) net.output(id);
  EXPECT_THAT(net.get_output_ids(), ElementsAre("sum", "left"));
}

TEST(Topology, LabelsDefaultToIds) {
  const topology net = branching();
  EXPECT_EQ(net.get_nodes()[0].label, "left");
  EXPECT_EQ(net.get_nodes()[1].label, "head");
}

TEST(Topology, RefusesEmptyAndRepeatedIds) {
  topology net = branching();
  EXPECT_THAT([&] { net.add("x", softmax{}, {"sum"}); }, throws("already has a node \"x\""));
  EXPECT_THAT([&] { net.add("", softmax{}, {"sum"}); }, throws("empty"));
  EXPECT_EQ(net.get_nodes().size(), 6U);
}

TEST(Topology, CopiesAreIndependent) {
  const topology original = branching();
  topology copy = original;
  EXPECT_EQ(copy.add("more", softmax{}, {"left"}), "more");
  EXPECT_THAT(copy.get_output_ids(), ElementsAre("right", "more"));
  EXPECT_THAT(original.get_output_ids(), ElementsAre("left", "right"));
}

TEST(InputLayout, HasFixedAndSymbolicDimensions) {
  EXPECT_EQ(input_layout(data_types::f32, {"batch", 3, 224, 224}).to_string(), "f32 [batch]x3x224x224");
  EXPECT_EQ(input_layout(layout(data_types::i64, tensor())).to_string(), "i64 scalar");
  const input_layout fixed(data_types::u8, format::byxf, {1, 3, 4, 5}, padding(tensor{0, 0, 1, 1}));
  EXPECT_EQ(fixed.to_string(), "u8 1x3x4x5");
  EXPECT_EQ(fixed.format, format::byxf);
  EXPECT_EQ(fixed.data_padding, padding(tensor{0, 0, 1, 1}));
}

TEST(InputLayout, RefusesImpossibleShapes) {
  EXPECT_THAT([] { return input_layout(data_types::f32, {-1, 3}); }, throws("negative"));
  EXPECT_THAT([] { return input_layout(data_types::f32, std::vector<dimension>(9, 1)); }, throws("9 axes"));
}

}  // namespace
}  // namespace clinfer
