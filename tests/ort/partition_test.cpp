#include "ort/partition.hpp"

#include <gmock/gmock.h>

#include <random>

namespace clinfer::ort {
namespace {

using testing::ElementsAre;

TEST(Partition, KeepsNodesTogetherBesideAForeignOne) {
  EXPECT_THAT(find_stages({{{}, true, false}, {{}, true, true}, {{0, 1}, false, true}}),
              ElementsAre(0, 0, 0));
}

TEST(Partition, CutsWhereAPathLeavesAndReturns) {
  EXPECT_THAT(find_stages({{{}, true, true}, {{0}, false, false}, {{0, 1}, false, true}}),
              ElementsAre(0, 1, 1));
}

TEST(Partition, MovesWorkOnConstantsToItsReader) {
  const std::vector<partition_node> nodes{
      {{}, false, true}, {{0}, false, true}, {{}, true, true}, {{2}, false, false}, {{1, 3}, false, true}};
  EXPECT_THAT(find_stages(nodes), ElementsAre(1, 1, 0, 1, 1));
}

// If no edge leads to an earlier place, the parts and the foreign nodes can run in that order.
TEST(Partition, OrdersRandomGraphs) {
  std::mt19937 dice(1);
  for (int round = 0; round < 1000; ++round) {
    std::vector<partition_node> nodes(20);
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      nodes[index] = {{}, dice() % 4 == 0, dice() % 4 != 0};
      while (index > 0 && dice() % 3 != 0) nodes[index].sources.push_back(dice() % index);
    }
    const std::vector<std::size_t> stages = find_stages(nodes);
    const auto place = [&](std::size_t index) {
      return 2 * stages[index] + (nodes[index].is_claimed ? 1 : 0);
    };
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      ASSERT_LT(stages[index], nodes.size());
      for (const std::size_t source : nodes[index].sources) ASSERT_LE(place(source), place(index));
    }
  }
}

}  // namespace
}  // namespace clinfer::ort
