// One device of a back end, with a kernel that adds.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "backends/device.hpp"
#include "backends/test_devices.hpp"
#include "support/scoped_variable.hpp"

namespace clinfer::backend {

// After a device's id, this has PoCL launch each kernel by itself, as every other driver does.
inline constexpr std::string_view plain_launches = " with plain launches";

class Backend : public testing::TestWithParam<std::string> {
 protected:
  // Opening a device and building a kernel are slow, so the tests share them.
  struct opened {
    std::shared_ptr<device> target;
    std::shared_ptr<const kernel> add;
  };
  static inline std::map<std::string, opened> devices;
  static void TearDownTestSuite() { devices.clear(); }

  void SetUp() override {
    opened& shared = devices[GetParam()];
    if (!shared.target) shared.target = open_another();
    if (!shared.add) shared.add = shared.target->compile(add_kernel(shared.target->caps().language));
    device_ = shared.target;
    add_ = shared.add;
    queue_ = device_->make_queue(false);
  }

  static std::shared_ptr<device> open_another() {
    const std::size_t end = GetParam().find(plain_launches);
    const test::scoped_variable plain("CLINFER_PLAIN_LAUNCHES", end != std::string::npos ? "1" : "");
    return open_device(GetParam().substr(0, end));
  }

  std::shared_ptr<buffer> holding(const std::vector<int>& values) {
    auto storage = device_->allocate(values.size() * sizeof(int));
    queue_->write(*storage, 0, std::as_bytes(std::span(values)));
    return storage;
  }

  std::vector<int> contents(buffer& storage) {
    std::vector<int> values(storage.size() / sizeof(int));
    queue_->read(storage, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  // Each group adds to two elements.
  static launch addition(buffer_reference to, int amount, buffer_reference from,
                         std::array<std::int64_t, 3> groups = {1, 1, 1}) {
    return kernel_launch{
        .source = add_kernel(), .arguments = {to, amount, from}, .groups = groups, .group_size = 2};
  }

  std::unique_ptr<recording> record(const std::vector<launch>& launches, report_range report = {}) {
    std::vector<command> commands;
    commands.reserve(launches.size());
    for (const launch& work : launches) commands.push_back({&work, add_});
    return queue_->record(commands, report);
  }

  // The first launch adds 0 to slot 0, and three more count the runs in slot 1, so that most stay as they
  // are.
  std::unique_ptr<recording> record_with_counter() {
    const launch count = addition({1}, 1, {1});
    return record({addition({0}, 0, {0}), count, count, count});
  }

  static void update(recording& launches, std::size_t index, const launch& work) {
    launches.update(index, std::get<kernel_launch>(work));
  }

  static std::shared_ptr<event> replay(recording& launches, const std::vector<binding>& slots) {
    return launches.replay(slots);
  }

  std::shared_ptr<device> device_;
  std::shared_ptr<const kernel> add_;
  std::unique_ptr<queue> queue_;
};

}  // namespace clinfer::backend
