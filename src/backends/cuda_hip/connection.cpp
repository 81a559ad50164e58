#include "backends/cuda_hip/connection.hpp"

#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {

void connection::check(status result, std::string_view action) const {
  if (result == success) return;
  const std::string message = fmt::format("{} failed to {}: {}", name, action, status_name(result));
  if (result == no_room) throw out_of_memory(message);
  if (result == invalid_kernel_image) throw kernel_refused(message);
  throw device_error(message);
}

discovery survey(std::string_view name, const std::function<int()>& count,
                 const std::function<device_caps(int)>& describe) {
  discovery found;
  const auto attempt = [&](auto work) {
    try {
      work();
    } catch (const device_error& failure) {
      found.unavailable.push_back(fmt::format("{}: {}", name, failure.what()));
    }
  };
  attempt([&] {
    for (int ordinal = 0, total = count(); ordinal < total; ++ordinal) {
      attempt([&] { found.devices.push_back(describe(ordinal)); });
    }
  });
  return found;
}

int ordinal_of(std::string_view id) {
  return std::stoi(std::string(id.substr(id.find(':') + 1)));
}

}  // namespace clinfer::backend::cuda_hip
