#include "backends/device.hpp"

#include <utility>

#include "backends/opencl/opencl.hpp"
#include "core/errors.hpp"

namespace clinfer::backend {
namespace {

auto merit(const device_caps& device) {
  return std::pair(!device.shares_host_memory,
                   std::int64_t{device.info.compute_units} * device.info.clock_mhz);
}

const device_caps* best_of_type(const discovery& found, device_type type) {
  const device_caps* best = nullptr;
  for (const device_caps& device : found.devices) {
    if (device.info.type == type && (best == nullptr || merit(device) > merit(*best))) best = &device;
  }
  return best;
}

const device_caps* find_device(const discovery& found, std::string_view name) {
  if (name == "gpu") return best_of_type(found, device_type::gpu);
  if (name == "cpu") return best_of_type(found, device_type::cpu);
  if (name.empty()) {
    const device_caps* gpu = best_of_type(found, device_type::gpu);
    return gpu != nullptr ? gpu : best_of_type(found, device_type::cpu);
  }
  for (const device_caps& device : found.devices) {
    if (device.info.id == name) return &device;
  }
  return nullptr;
}

}  // namespace

discovery discover_devices() {
  return opencl::discover();
}

const device_caps& choose_device(const discovery& found, std::string_view name) {
  if (const device_caps* device = find_device(found, name)) return *device;

  std::string message =
      name.empty() ? "there is no GPU or CPU device" : fmt::format("there is no device \"{}\"", name);
  std::string_view separator = "; this machine has ";
  for (const device_caps& device : found.devices) {
    message += fmt::format("{}{} ({})", std::exchange(separator, ", "), device.info.id, device.info.name);
  }
  for (const std::string& reason : found.unavailable) message += "; " + reason;
  throw device_error(message);
}

std::shared_ptr<device> open_device(std::string_view name) {
  const discovery found = discover_devices();
  return opencl::open(choose_device(found, name).info.id);
}

}  // namespace clinfer::backend
