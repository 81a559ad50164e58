// Objects that end in any order, and memory that stays level.
#include <gmock/gmock.h>
#include <malloc.h>

#include <fstream>
#include <random>

#include "application/models.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test {
namespace {

// What the process has taken from malloc, the drivers included.
double heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// The least by which the heap grows over one of four stretches. A leak shows in all, a pool that fills does
// not.
template <class Work>
double steady_growth(int repeats, Work work) {
  double least = std::numeric_limits<double>::infinity();
  for (int stretch = 0; stretch < 4; ++stretch) {
    const double before = heap_bytes();
    for (int count = 0; count < repeats / 4; ++count) work();
    least = std::min(least, heap_bytes() - before);
  }
  return least / (repeats / 4.0);
}

TEST(Lifetime, ObjectsEndInAnyOrderDuringARun) {
  const scratch_folder cache;
  std::mt19937 generator;  // NOLINT(cert-msc*): tests must repeat
  for (int round = 0; round < 16; ++round) {
    std::vector<std::shared_ptr<void>> objects;
    const auto keep = [&]<class Object>(Object object) -> Object& {
      objects.push_back(std::make_shared<Object>(std::move(object)));
      return *static_cast<Object*>(objects.back().get());
    };
    const engine& device = keep(engine({}, {.cache_directory = cache.path()}));
    network& run = keep(network(keep(program(device, keep(two_layers())))));
    const memory& input = keep(memory::allocate(device, {f32, {1, 2}}));
    fill(input, {1, 1});
    run.set_input_data("x", input);
    const network_output& result = keep(run.execute().at("y"));
    keep(result.get_event());
    const std::optional<memory> survivor =
        round % 2 == 0 ? std::optional(result.get_pending_memory()) : std::nullopt;

    std::ranges::shuffle(objects, generator);
    while (!objects.empty()) objects.pop_back();
    if (survivor) {
      EXPECT_EQ(values_of(*survivor), (floats{22, 32}));
    }
  }
}

TEST(Lifetime, AProgramKeepsNoHostCopyOfItsWeights) {
  constexpr std::int64_t side = 2048;
  constexpr double weight_bytes = side * side * 4;
  const engine device = fresh_engine();
  // The first program's self-checks start the driver's compiler, which keeps much of the heap.
  const program first(device, two_layers());
  const auto model = [&](const primitive& layer, const input_layout& input) {
    topology net;
    net.add("y", layer, {net.input("x", input), net.data("w", noise({side, side}))});
    return net;
  };
  for (const auto& [layer, input] : {std::pair<primitive, input_layout>{gemm{}, {f32, {1, side}}},
                                     std::pair<primitive, input_layout>{embedding{}, {i64, {4}}}}) {
    const double before = heap_bytes();
    const program compiled(device, model(layer, input));
    // A CPU device's buffers come from the heap too.
    const double on_device =
        device.get_info().type == device_type::cpu || device.get_info().name.starts_with("Simulated")
            ? weight_bytes
            : 0;
    EXPECT_LT(heap_bytes() - before - on_device, weight_bytes / 2);
  }
}

TEST(Lifetime, InferencesLeaveMemoryLevel) {
  const engine device = fresh_engine();
  network run(device, two_layers());
  const memory input = on_host({1, 2}, {1, 1});
  result_of(run, input);
  const std::uint64_t device_bytes = device.get_statistics().device_bytes;
  const double growth = steady_growth(runs_in_full() ? 100'000 : 4000,
                                      [&] { ASSERT_EQ(result_of(run, input), (floats{22, 32})); });
  EXPECT_LT(growth, 8) << "bytes a run";
  EXPECT_EQ(device.get_statistics().device_bytes, device_bytes);
}

std::ptrdiff_t mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

TEST(Lifetime, TenThousandShapesLeaveMemoryLevel) {
  topology net;
  const auto image = net.input("x", {f32, {1, 2, "height", "width"}});
  const auto sums = net.add("sums", convolution{.pad = {1, 1}}, {image, net.data("w", noise({2, 2, 3, 3}))});
  net.add("y", reduce{reduce_mode::mean, {2, 3}}, {sums});
  const engine device = fresh_engine();
  network run(device, net);
  const floats pixels(std::size_t{2} * 104 * 104);
  const auto run_at = [&](std::int64_t height, std::int64_t width) {
    ASSERT_EQ(result_of(run, memory::attach({f32, {1, 2, height, width}}, pixels.data(),
                                            static_cast<std::size_t>(2 * height * width))),
              (floats{0, 0}));
  };
  run_at(104, 104);
  const std::uint64_t device_bytes = device.get_statistics().device_bytes;
  const std::ptrdiff_t mapped = mappings();
  std::int64_t count = 0;
  const double growth = steady_growth(10'000, [&] {
    run_at(4 + count % 100, 4 + count / 100);
    ++count;
  });
  EXPECT_LT(growth, 64) << "bytes a shape";
  EXPECT_LT(mappings() - mapped, 32);
  EXPECT_LT(device.get_statistics().device_bytes, 2 * device_bytes);
}

TEST(Lifetime, CyclesOfLoadRunAndDestroyLeaveMemoryLevel) {
  const scratch_folder folder;
  save(folder / "model.clinfer", small_classifier());
  const engine device({}, {.cache_directory = folder.path()});
  const memory input = noise({1, 8, 12, 12});
  const auto cycle = [&] {
    network run(device, load(folder / "model.clinfer"));
    return result_of(run, input);
  };
  const floats first = cycle();
  const double growth = steady_growth(runs_in_full() ? 1000 : 100, [&] { ASSERT_EQ(cycle(), first); });
  EXPECT_LT(growth, 256) << "bytes a cycle";
  EXPECT_EQ(device.get_statistics().device_bytes, 0);
}

}  // namespace
}  // namespace clinfer::test
