#include "clinfer/memory.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/test_devices.hpp"
#include "core/throws.hpp"
#include "device/device_memory.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer {
namespace {

using detail::access;
using testing::ElementsAre;

template <class T>
std::vector<T> contents(const memory& values) {
  const pointer<const T> elements = values.pointer<const T>();
  return {elements.begin(), elements.end()};
}

layout floats(std::int64_t count) {
  return {data_types::f32, {count}};
}

TEST(HostMemory, WrapsTheCallersStorage) {
  std::array<float, 3> storage{1, 2, 3};
  const memory wrapped = memory::attach(floats(3), storage.data(), storage.size());
  const pointer<float> elements = wrapped.pointer<float>();
  elements[1] = 5;
  EXPECT_THAT(storage, ElementsAre(1, 5, 3));
  EXPECT_TRUE(wrapped.is_the_same_buffer(memory::attach(floats(3), storage.data(), storage.size())));
  EXPECT_FALSE(wrapped.is_the_same_buffer(memory::allocate(floats(3))));
}

TEST(HostMemory, RefusesStorageThatDoesNotFit) {
  alignas(float) std::array<std::byte, 9> bytes{};
  std::array<int, 2> integers{};
  EXPECT_THAT([&] { memory::attach(floats(2), bytes.data(), 9); },
              throws("takes 8 bytes, but the storage has 9"));
  EXPECT_THAT([&] { memory::attach(floats(2), &bytes[1], 8); }, throws("aligned to 4 bytes"));
  EXPECT_THAT([&] { memory::attach(floats(2), integers.data(), 2); },
              throws("holds f32, but the C++ type stores i32"));
  EXPECT_THAT([] { memory::attach<float>(floats(2), nullptr, 2); }, throws("null"));
  EXPECT_EQ(to_host_tensor(memory::attach<float>(floats(0), nullptr, 0)).shape(), tensor{0});
}

TEST(HostMemory, ConstStorageCanOnlyBeRead) {
  const std::array<float, 2> storage{1, 2};
  const memory wrapped = memory::attach(floats(2), storage.data(), storage.size());
  EXPECT_THAT(contents<float>(wrapped), ElementsAre(1, 2));
  EXPECT_THAT([&] { wrapped.pointer<float>(); }, throws("const"));
}

TEST(HostMemory, SharesRowMajorElementsWithATensor) {
  const host_tensor values(data_types::i32, {2, 3});
  const host_tensor again = to_host_tensor(to_memory(values));
  EXPECT_EQ(again.description(), values.description());
  EXPECT_EQ(again.bytes().data(), values.bytes().data());
}

// The parameter is a device, or "host".
class Memory : public testing::TestWithParam<std::string> {
 protected:
  static memory allocate(const layout& description) {
    if (GetParam() == "host") return memory::allocate(description);
    return memory::allocate(engine(GetParam(), {.use_cache = false}), description);
  }
};

INSTANTIATE_TEST_SUITE_P(Host, Memory, testing::Values("host"));
INSTANTIATE_TEST_SUITE_P(Devices, Memory, testing::ValuesIn(test_devices()));

TEST_P(Memory, StartsAsZerosInsideFilledMargins) {
  EXPECT_THAT(contents<float>(allocate(floats(3))), ElementsAre(0, 0, 0));
  const layout padded(data_types::i8, format::plain, {1, 2}, padding({1, 1}, {0, 0}, -3));
  EXPECT_THAT(contents<std::int8_t>(allocate(padded)), ElementsAre(-3, -3, -3, -3, 0, 0));
  const layout blocked(data_types::u8, format::b_fs_yx_fsv4, {1, 2, 1, 1},
                       padding({0, 1, 0, 0}, {0, 0, 0, 1}, 9));
  EXPECT_THAT(contents<std::uint8_t>(allocate(blocked)), ElementsAre(9, 0, 0, 0, 9, 9, 9, 0));
}

TEST_P(Memory, MayHaveNoElements) {
  const memory empty = allocate(layout(data_types::f16, {3, 0}));
  EXPECT_EQ(empty.pointer<half_t>().size(), 0U);
  EXPECT_EQ(to_host_tensor(empty).shape(), (tensor{3, 0}));
}

TEST_P(Memory, GivesItsLogicalElements) {
  const memory values =
      allocate(layout(data_types::i32, format::bxf, {1, 2, 2}, padding({0, 0, 1}, {0, 0, 0})));
  {
    const pointer<int> elements = values.pointer<int>();
    std::iota(elements.begin(), elements.end(), 0);
  }
  EXPECT_THAT(to_host_tensor(values).integers(), ElementsAre(2, 4, 3, 5));
  EXPECT_THAT([&] { values.pointer<float>(); }, throws("holds i32"));
}

TEST_P(Memory, OverlappingPointersSeeEachOthersWrites) {
  const memory values = allocate(floats(2));
  {
    const pointer<const float> reader = values.pointer<const float>();
    for (std::size_t index = 0; index < 2; ++index) {
      const pointer<float> writer = values.pointer<float>();
      writer[index] = 7;
      EXPECT_EQ(reader[index], 7);
      EXPECT_EQ(contents<float>(values)[index], 7);
    }
  }
  EXPECT_THAT(contents<float>(values), ElementsAre(7, 7));
}

TEST_P(Memory, KnowsWhoHoldsIt) {
  const memory values = allocate(floats(1));
  {
    const pointer<float> elements = values.pointer<float>();
    EXPECT_TRUE(is_mapped(values));
    EXPECT_TRUE(is_shared(values));
  }
  EXPECT_FALSE(is_mapped(values));
  EXPECT_FALSE(is_shared(values));
  const std::vector copies{values};
  EXPECT_TRUE(is_shared(values));
}

TEST_P(Memory, APointerOutlivesItsMemoryAndEngine) {
  const pointer<float> elements = allocate(floats(1000)).pointer<float>();
  std::ranges::fill(elements, 2.0F);
  EXPECT_EQ(std::accumulate(elements.begin(), elements.end(), 0.0F), 2000);
}

class Engine : public testing::TestWithParam<std::string> {
 protected:
  engine engine_{GetParam(), {.use_cache = false}};
};

INSTANTIATE_TEST_SUITE_P(Devices, Engine, testing::ValuesIn(test_devices()));

TEST_P(Engine, IsAmongTheListedDevices) {
  EXPECT_THAT(list_devices().devices,
              testing::Contains(testing::Field(&device_info::id, engine_.get_info().id)));
  EXPECT_THAT([] { return engine("opencl:999"); }, throws<device_error>(engine_.get_info().id));
}

TEST_P(Engine, CountsItsMemory) {
  const memory kept = memory::allocate(engine_, floats(10));
  allocate_uninitialised(engine_, floats(100));
  EXPECT_EQ(engine_.get_statistics().device_bytes, 40U);
  EXPECT_EQ(engine_.get_statistics().peak_device_bytes, 440U);
  EXPECT_TRUE(kept.is_allocated_by(engine_));
  EXPECT_FALSE(kept.is_allocated_by(engine(GetParam(), {.use_cache = false})));
}

TEST_P(Engine, WritesReachTheDeviceWhileAReaderRemains) {
  const memory values = memory::allocate(engine_, floats(1));
  const pointer<const float> reader = values.pointer<const float>();
  {
    const pointer<float> writer = values.pointer<float>();
    writer[0] = 4;
  }
  std::array<float, 1> on_device{};
  const auto queue = access::state(engine_)->device().make_queue(false);
  queue->read(*buffer_of(values), 0, std::as_writable_bytes(std::span(on_device)));
  EXPECT_EQ(on_device[0], 4);
}

// It completes when it is asked for the second time.
struct fake_event final : backend::event {
  std::span<const std::int64_t> report() override { return {}; }
  native_event native() const override { return {}; }
  void wait() override { questions = 2; }
  bool is_complete() override { return ++questions >= 2; }
  std::vector<interval> intervals() override { return {}; }
  int questions = 0;
};

struct fake_queue final : backend::queue {
  native_queue native() const override { return {}; }
  void wait_for(const backend::event& earlier) override { awaited.push_back(&earlier); }
  void write(backend::buffer& /*to*/, std::size_t /*offset*/, std::span<const std::byte> /*from*/) override {}
  void read(backend::buffer& /*from*/, std::size_t /*offset*/, std::span<std::byte> /*to*/) override {}
  void fill(backend::buffer& /*to*/, std::byte /*value*/) override {}
  void copy(backend::buffer& /*to*/, backend::buffer& /*from*/, const backend::row_copy& /*rows*/) override {}
  std::shared_ptr<backend::event> mark() override { return {}; }
  std::unique_ptr<backend::recording> record(std::span<const backend::command> /*all*/,
                                             report_range /*report*/) override {
    return {};
  }
  void finish() override {}
  std::vector<const backend::event*> awaited;
};

TEST_P(Engine, APointerWaitsForTheLastRunOfAQueue) {
  const memory values = memory::allocate(engine_, floats(1));
  const fake_queue user;
  const auto superseded = std::make_shared<fake_event>();
  const auto last = std::make_shared<fake_event>();
  note_use(values, use::read, user, superseded, nullptr);
  note_use(values, use::read, user, last, nullptr);
  values.pointer<float>();
  EXPECT_EQ(last->questions, 2);
  EXPECT_EQ(superseded.use_count(), 1);
}

TEST_P(Engine, OnlyTwoReadsNeedNoOrder) {
  for (const use earlier : {use::read, use::write}) {
    for (const use later : {use::read, use::write}) {
      const memory values = memory::allocate(engine_, floats(1));
      fake_queue first;
      fake_queue second;
      const auto done = std::make_shared<fake_event>();
      note_use(values, earlier, first, done, nullptr);
      order_after_other_users(values, later, first);
      order_after_other_users(values, later, second);
      EXPECT_THAT(first.awaited, testing::IsEmpty());
      EXPECT_EQ(std::ranges::count(second.awaited, done.get()), earlier == use::write || later == use::write);
    }
  }
}

TEST_P(Engine, KeepsToItsMemoryLimit) {
  const engine limited(GetParam(), {.use_cache = false, .memory_limit = 100});
  std::optional first = memory::allocate(limited, floats(20));
  EXPECT_THAT(
      [&] { memory::allocate(limited, floats(6)); },
      throws<out_of_memory>("24 more bytes would exceed the engine's memory limit of 100, of which 80"));
  first.reset();
  EXPECT_EQ(memory::allocate(limited, floats(25)).size(), 100U);
  EXPECT_FALSE(limited.is_lost());
}

TEST_P(Engine, DoesNotCountWhatTheDeviceRefuses) {
  EXPECT_THROW(memory::allocate(engine_, floats(std::int64_t{1} << 45U)), out_of_memory);
  EXPECT_EQ(engine_.get_statistics().device_bytes, 0U);
  EXPECT_EQ(engine_.get_statistics().peak_device_bytes, 0U);
}

TEST_P(Engine, LoadsTheKernelsThatAnEarlierOneBuilt) {
  const test::scratch_folder folder;
  const auto build = [&](bool use_cache) {
    const engine device(GetParam(), {.use_cache = use_cache, .cache_directory = folder.path()});
    const kernel_source source = add_kernel(access::state(device)->caps().language);
    access::state(device)->kernels().build(std::array{&source});
    return std::pair(device.get_statistics().kernels_built, device.get_statistics().kernels_cached);
  };
  EXPECT_THAT(build(true), testing::Pair(1U, 0U));
  EXPECT_THAT(build(true), testing::Pair(0U, 1U));
  EXPECT_THAT(build(false), testing::Pair(1U, 0U));
}

}  // namespace
}  // namespace clinfer
