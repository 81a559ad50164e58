// Handles in and out, on any back end. A second view of the engine's own objects plays the application.
#include "application/models.hpp"
#include "core/throws.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;

TEST(Interop, RunsOnAdoptedBuffersInPlace) {
  const engine device = fresh_engine();
  const layout row(f32, {1, 2});
  const memory input = memory::allocate(device, row);
  const memory output = memory::allocate(device, row);
  const std::uint64_t before = device.get_statistics().device_bytes;
  const memory adopted_input = adopt_buffer(device, row, get_native(input));
  const memory adopted_output = adopt_buffer(device, row, get_native(output));
  EXPECT_EQ(device.get_statistics().device_bytes, before);
  EXPECT_TRUE(adopted_input.is_the_same_buffer(input));

  network run(device, two_layers());
  run.set_input_data("x", adopted_input);
  run.set_output_memory("y", adopted_output);
  for (const float value : {1.0F, 2.0F}) {
    fill(input, {value, value});
    run.execute().at("y").get_event().wait();
    EXPECT_THAT(values_of(output), ElementsAre(22 * value, 32 * value));
  }

  run.set_output_memory("y", input);
  EXPECT_THAT([&] { run.execute(); }, throws("is also bound to an input"));
}

TEST(Interop, HoldsAnOwnerUntilItsRunsHaveEnded) {
  const engine device = fresh_engine();
  auto owner = std::make_shared<memory>(memory::allocate(device, {f32, {1, 2}}));
  const std::weak_ptr<memory> watched = owner;
  network run(device, two_layers());
  run.set_input_data("x", adopt_buffer(device, owner->get_layout(), get_native(*owner), owner));
  owner.reset();
  const event done = run.execute().at("y").get_event();
  run.set_input_data("x", on_host({1, 2}, {1, 1}));
  EXPECT_FALSE(watched.expired());
  done.wait();
  run.execute();
  EXPECT_TRUE(watched.expired());
}

TEST(Interop, OrdersNetworksByEventsOrByOneQueue) {
  const engine device = fresh_engine();
  const program compiled(device, two_layers());
  for (const bool shares_queue : {false, true}) {
    network first(compiled);
    network second(compiled, {.queue = shares_queue ? std::optional(get_native(first)) : std::nullopt});
    EXPECT_EQ(get_native(first) == get_native(second), shares_queue);
    first.set_input_data("x", on_host({1, 2}, {1, 1}));
    const network_output between = first.execute().at("y");
    const memory pending = between.get_pending_memory();
    second.set_input_data("x", adopt_buffer(device, pending.get_layout(), get_native(pending)));
    std::vector<event> earlier;
    if (!shares_queue) earlier.push_back(adopt_event(device, get_native(between.get_event())));
    EXPECT_THAT(values_of(second.execute(earlier).at("y").get_memory()), ElementsAre(634, 924));
  }
}

TEST(Interop, ChainsNetworksWithoutBeingToldTheOrder) {
  const program compiled(fresh_engine(), two_layers());
  network first(compiled);
  network second(compiled);
  first.set_input_data("x", on_host({1, 2}, {1, 1}));
  EXPECT_THAT(result_of(second, first.execute().at("y").get_pending_memory()), ElementsAre(634, 924));
}

TEST(Interop, SendsInputsWhileEarlierRunsAreUnderWay) {
  network run(fresh_engine(), two_layers());
  std::vector<network_output> results;
  for (int round = 1; round <= 12; ++round) {
    run.set_input_data("x", on_host({1, 2}, floats(2, static_cast<float>(round))));
    results.push_back(run.execute().at("y"));
  }
  for (int round = 1; round <= 12; ++round) {
    EXPECT_THAT(values_of(results[round - 1].get_memory()), ElementsAre(22 * round, 32 * round));
  }
}

TEST(Interop, RefusesHandlesThatDoNotSuit) {
  const engine device = fresh_engine();
  const memory small = memory::allocate(device, {f32, {4}});
  const bool is_opencl = get_native(small).index() == 0;
  floats host(4);
  const native_buffer foreign = is_opencl ? native_buffer(static_cast<void*>(host.data())) : native_buffer();
  EXPECT_THAT([&] { adopt_buffer(device, small.get_layout(), foreign); }, throws("of another API"));
  EXPECT_THROW(adopt_buffer(device, {f32, {1 << 28}}, get_native(small)), invalid_input);
  EXPECT_THAT([&] { get_native(on_host({1}, {0})); }, throws("on the host"));
  if (!is_opencl) {
    EXPECT_THAT([&] { adopt_buffer(device, small.get_layout(), static_cast<void*>(host.data())); },
                throws("are not memory of"));
  }
}

}  // namespace
}  // namespace clinfer::test
