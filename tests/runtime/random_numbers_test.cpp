// Random tensors that vary from run to run.
#include <set>

#include "clinfer/verify.hpp"
#include "core/memory_state.hpp"
#include "ops/ops.hpp"
#include "runtime/network_state.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

topology drawing(const random_tensor& operation) {
  topology net;
  net.add("y", operation, {});
  return net;
}

host_tensor next_draw(network& run) {
  return to_host_tensor(run.execute().at("y").get_memory()).clone();
}

TEST(RandomNumbers, AreTheHostsForTheSeedOfTheRun) {
  for (const engine& device : engines()) {
    for (const distribution kind : {distribution::uniform, distribution::normal}) {
      random_tensor operation{.distribution = kind,
                              .dimensions = {7, 143},
                              .seed = UINT64_MAX,
                              .offset = 1,
                              .spread = 2,
                              .varies = true};
      network run(device, drawing(operation));
      const host_tensor found = next_draw(run);
      operation.seed += static_cast<std::uint64_t>(to_host_tensor(*runner_of(run).seed.data).integer(0));
      EXPECT_TRUE(is_close(found, ops::evaluate(operation, {})));
    }
  }
}

TEST(RandomNumbers, DifferBetweenRunsAndBetweenPrograms) {
  const topology net = drawing({.dimensions = {16}, .varies = true});
  for (const engine& device : engines()) {
    std::set<std::vector<double>> draws;
    for (int program_number = 0; program_number < 2; ++program_number) {
      network run(device, net);
      // From the second on, CUDA and HIP replay a graph.
      for (int number = 0; number < 4; ++number) draws.insert(next_draw(run).reals());
    }
    EXPECT_EQ(draws.size(), 8);
  }
}

TEST(RandomNumbers, AreNoFaultToVerify) {
  topology net = drawing({.dimensions = {16}, .varies = true});
  net.add("z", activation{activation_func::square}, {"y"});
  for (const engine& device : engines()) EXPECT_FALSE(verify(device, net, {}).first_fault.has_value());
}

}  // namespace
}  // namespace clinfer::test
