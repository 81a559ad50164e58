// Knowing and capping the memory that a model takes.
#include "application/models.hpp"
#include "core/throws.hpp"

namespace clinfer::test {
namespace {

TEST(MemoryNeeds, AreKnownBeforeAnythingIsAllocatedAndAreExact) {
  const tensor shape{5, 8, 12, 12};
  for (const data_types precision : {f32, f16}) {
    const engine planner = fresh_engine();
    const memory_needs needs =
        get_memory_needs(planner, small_classifier(), {{"x", shape}}, {.precision = precision});
    EXPECT_EQ(planner.get_statistics().peak_device_bytes, 0);
    EXPECT_EQ(planner.get_statistics().kernels_built, 0);
    EXPECT_EQ(needs.tensor_bytes, (shape.count() + 50) * 4);

    const engine device({}, {.use_cache = false, .memory_limit = needs.total_bytes()});
    network run(device, small_classifier(), {.precision = precision});
    EXPECT_EQ(result_of(run, noise(shape)).size(), 50);
    EXPECT_EQ(device.get_statistics().device_bytes, needs.total_bytes());
  }
}

TEST(MemoryNeeds, AskForTheShapesOfSymbolicInputs) {
  const engine device = fresh_engine();
  EXPECT_THAT([&] { get_memory_needs(device, two_layers()); }, throws("its shape must be given"));
  EXPECT_THROW(get_memory_needs(device, two_layers(), {{"x", {1, 3}}}), invalid_input);
}

TEST(MemoryLimit, RefusesALargeBatchAndGoesOnWithASmallOne) {
  const memory_needs needs = get_memory_needs(fresh_engine(), two_layers(), {{"x", {1, 2}}});
  const engine device({}, {.use_cache = false, .memory_limit = needs.total_bytes() + 100'000});
  network run(device, two_layers());
  // At the first size the arena does not fit, and at the second not even the input.
  for (const std::int64_t rows : {10'000, 100'000}) {
    EXPECT_THAT([&] { result_of(run, noise({rows, 2})); }, throws<out_of_memory>("memory limit"));
    EXPECT_FALSE(device.is_lost());
    EXPECT_EQ(result_of(run, on_host({1, 2}, {1, 1})), (floats{22, 32}));
  }
}

TEST(MemoryLimit, ThatFitsABatchExactlyAlsoFitsItAfterOthers) {
  constexpr std::int64_t most = 1000;
  const memory_needs needs = get_memory_needs(fresh_engine(), two_layers(), {{"x", {most, 2}}});
  const engine device({}, {.use_cache = false, .memory_limit = needs.total_bytes()});
  network run(device, two_layers());
  for (const std::int64_t rows : {most, most - 1, most})
    EXPECT_EQ(std::ssize(result_of(run, noise({rows, 2}))), 2 * rows);
  // A first try fails at the input. With the memory that this gives back, a second gets further unless
  // the input alone is too large.
  for (const std::int64_t rows : {most + 100, most * 3 / 2, most * 2, most * 4}) {
    for (int attempt = 0; attempt < 2; ++attempt)
      EXPECT_THROW(result_of(run, noise({rows, 2})), out_of_memory);
    EXPECT_EQ(result_of(run, noise({most, 2})).size(), 2 * most);
  }
}

TEST(LargeTensors, AreRefusedBeyondTheReachOfAnIndex) {
  const engine device = fresh_engine();
  const auto needs_of = [&](const primitive& layer, const tensor& shape) {
    topology net;
    net.add("y", layer, {net.input("x", layout(f16, shape))});
    return get_memory_needs(device, net);
  };
  constexpr std::int64_t side = 1 << 16;
  for (const primitive& layer :
       std::vector<primitive>{activation{activation_func::relu}, reduce{}, permute{}, softmax{}}) {
    EXPECT_THROW(needs_of(layer, {side, side / 2 + 1}), unsupported) << layer.index();
  }
  EXPECT_THROW(needs_of(broadcast{{side, side}}, {1}), unsupported);
  EXPECT_EQ(needs_of(activation{activation_func::relu}, {side, side / 4}).tensor_bytes,
            std::uint64_t{1} << 32U);
}

TEST(LargeTensors, AreReadRightWhereAKernelNeedsOnlyAPart) {
  constexpr std::int64_t rows = 1 << 16;
  const layout large(u8, {rows, rows / 2 + 16});
  const engine device = fresh_engine();
  if (!runs_in_full() || device.get_info().max_allocation_bytes < large.bytes_count()) GTEST_SKIP();
  topology net;
  const auto corner =
      net.add("corner", crop{.starts = {-1, -2}, .ends = {rows, rows}}, {net.input("x", large)});
  net.add("y", reorder{f32}, {corner});
  const memory input = memory::allocate(large);
  const pointer<std::uint8_t> elements = input.pointer<std::uint8_t>();
  elements[elements.size() - 1] = 7;
  network run(device, net);
  EXPECT_EQ(result_of(run, input), (floats{0, 7}));
}

}  // namespace
}  // namespace clinfer::test
