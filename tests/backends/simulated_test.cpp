// What only a simulated driver can show: its graphs, and its failures.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <bit>

#include "backends/backend_fixture.hpp"
#include "core/errors.hpp"
#include "core/throws.hpp"

namespace clinfer::backend {
namespace {

using testing::ElementsAre;

class Simulated : public Backend {
 protected:
  void TearDown() override { unsetenv("CLINFER_SIMULATE"); }

  static void simulate(const char* condition) { setenv("CLINFER_SIMULATE", condition, 1); }
  bool is_cuda() const { return device_->caps().language == dialect::cuda; }

  int graph_launches() const { return count("simulated_graph_launches"); }
  int graphs_made() const { return count("simulated_graphs_made"); }
  int node_updates() const { return count("simulated_node_updates"); }

 private:
  int count(const char* name) const {
    void* const driver =
        dlopen(is_cuda() ? "libsimulated_cuda.so" : "libsimulated_hip.so", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)()>(dlsym(driver, name))();
  }
};

std::vector<std::string> simulated_devices() {
  std::vector<std::string> ids = test_devices();
  std::erase_if(ids, [](const std::string& id) { return !is_simulated(open_device(id)->caps().info); });
  return ids;
}

INSTANTIATE_TEST_SUITE_P(Devices, Simulated, testing::ValuesIn(simulated_devices()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Simulated);

TEST_P(Simulated, RunsAreOneGraphFromTheSecondOnUnlessTheCaptureFails) {
  const auto values = holding({0, 0});
  const int before = graph_launches();
  for (const char* condition : {"", "failing capture"}) {
    simulate(condition);
    const auto launches = record({addition({0}, 1, {0}), addition({0}, 1, {0})});
    for (int run = 0; run < 4; ++run) replay(*launches, {{values}});
    EXPECT_EQ(graph_launches(), before + 3);
  }
  EXPECT_THAT(contents(*values), ElementsAre(16, 16));
}

TEST_P(Simulated, OneGraphServesManyShapes) {
  const auto counter = holding({0, 0});
  const auto values = holding(std::vector(40, 0));
  const auto launches = record_with_counter();
  const std::array before{graphs_made(), graph_launches(), node_updates()};
  for (int groups = 1; groups <= 20; ++groups) {
    update(*launches, 0, addition({0}, 1, {0}, {groups, 1, 1}));
    replay(*launches, {{values}, {counter}})->wait();
  }
  EXPECT_THAT(before, ElementsAre(graphs_made() - 1, graph_launches() - 19, node_updates() - 18));
  EXPECT_EQ(contents(*values).front(), 20);
  EXPECT_EQ(contents(*values).back(), 1);
}

TEST_P(Simulated, BuffersThatTakeTurnsGetAGraphEach) {
  const auto counter = holding({0, 0});
  const std::array buffers{holding({0, 0}), holding({0, 0}), holding({0, 0})};
  const auto launches = record_with_counter();
  int amount = 0;
  // What ten rounds cost once they have settled.
  const auto cost = [&](int growth) {
    std::array<int, 3> before{};
    for (int round = -4; round < 10; ++round) {
      if (round == 0) before = {graphs_made(), graph_launches(), node_updates()};
      for (const auto& each : buffers) {
        update(*launches, 1, addition({1}, amount += growth, {1}));
        replay(*launches, {{each}, {counter}})->wait();
      }
    }
    return std::array{graphs_made() - before[0], graph_launches() - before[1], node_updates() - before[2]};
  };
  EXPECT_THAT(cost(1), ElementsAre(0, 30, 30));
  // More sets of numbers than there is room for graphs.
  for (; amount < 50; ++amount) EXPECT_THAT(cost(0), ElementsAre(0, 30, 0));
}

TEST_P(Simulated, LaunchesPlainlyIfAllLaunchesChange) {
  const auto values = holding({0, 0});
  const auto launches = record({addition({0}, 0, {0})});
  for (int run = 0; run < 2; ++run) replay(*launches, {{values}})->wait();
  const std::array before{graphs_made(), graph_launches()};
  for (int amount = 1; amount <= 4; ++amount) {
    update(*launches, 0, addition({0}, amount, {0}));
    replay(*launches, {{values}})->wait();
  }
  EXPECT_THAT(before, ElementsAre(graphs_made(), graph_launches()));
  EXPECT_THAT(contents(*values), ElementsAre(10, 10));
}

TEST_P(Simulated, LaunchesPlainlyIfAnUpdateFails) {
  simulate("failing update");
  const auto counter = holding({0, 0});
  const auto values = holding({0, 0});
  const auto launches = record_with_counter();
  const std::array before{graphs_made(), graph_launches()};
  for (int amount = 1; amount <= 6; ++amount) {
    update(*launches, 0, addition({0}, amount, {0}));
    replay(*launches, {{values}, {counter}})->wait();
  }
  EXPECT_THAT(before, ElementsAre(graphs_made() - 1, graph_launches() - 1));
  EXPECT_THAT(contents(*values), ElementsAre(21, 21));
}

TEST_P(Simulated, ALibrarysLaunchIsNeverUpdated) {
  if (!is_cuda()) GTEST_SKIP() << "HIP has no libraries";
  const auto bits = [](float value) { return std::bit_cast<int>(value); };
  const auto counter = holding({0, 0});
  const std::array matrices{holding({bits(2), 0}), holding({bits(3), 0})};
  const library_product::matrix factor{.start = {1}, .pitch = 1};
  const library_product square{.rows = 1,
                               .columns = 1,
                               .depth = 1,
                               .left = factor,
                               .right = factor,
                               .result = {.start = {1, 4}, .pitch = 1}};
  const launch count = addition({0}, 0, {0});
  const auto launches = record({count, square, count, count});
  const int before = node_updates();
  for (int run = 0; run < 5; ++run) {
    update(*launches, 2, addition({0}, run, {0}));
    replay(*launches, {{counter}, {matrices.at(run / 4)}});
  }
  EXPECT_EQ(node_updates(), before + 2);
  EXPECT_THAT(contents(*counter), ElementsAre(10, 10));
  EXPECT_THAT(contents(*matrices[0]), ElementsAre(bits(2), bits(4)));
  EXPECT_THAT(contents(*matrices[1]), ElementsAre(bits(3), bits(9)));
}

TEST_P(Simulated, OnlyHip5GetsNoGraphs) {
  simulate("HIP 5");
  device_ = open_device(GetParam());
  add_ = device_->load("add", add_->binary());
  queue_ = device_->make_queue(false);
  const auto values = holding({0, 0});
  const int before = graph_launches();
  const auto launches = record({addition({0}, 1, {0})});
  for (int run = 0; run < 2; ++run) replay(*launches, {{values}});
  EXPECT_EQ(graph_launches() - before, is_cuda() ? 1 : 0);
}

TEST_P(Simulated, RefusesAnotherDevicesStream) {
  const std::string other =
      GetParam().substr(0, GetParam().size() - 1) + (GetParam().ends_with('0') ? '1' : '0');
  const auto foreign = open_device(other)->make_queue(false);
  EXPECT_THAT([&] { device_->adopt(foreign->native(), false); }, throws("of another device"));
  EXPECT_EQ(device_->adopt(queue_->native(), false)->native(), queue_->native());
}

TEST_P(Simulated, TellsNoDeviceFromAnOldDriver) {
  const std::string vendor = is_cuda() ? "CUDA: " : "HIP: ";
  simulate("no device");
  EXPECT_THAT([] { open_device(GetParam()); }, throws<device_error>(vendor + "the driver finds no device"));
  simulate("old driver");
  EXPECT_THAT([] { open_device(GetParam()); }, throws<device_error>(vendor + "the driver is too old"));
}

}  // namespace
}  // namespace clinfer::backend
