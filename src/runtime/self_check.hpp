#pragma once

#include <optional>
#include <span>
#include <string>

#include "clinfer/engine.hpp"
#include "kernels/product_configs.hpp"

namespace clinfer {

struct verdict {
  std::string subject;  // The core, and a digest of the check's kernels: a pass vouches for no other sources.
  std::optional<std::string> fault;
};

// Vendors do not promise their matrix instructions to OpenCL kernels, so a core is used only once a small
// convolution has come out right on this device and driver. A pass is remembered with the engine's kernels.
// `saved_passes` are the subjects of those that came with a model.
verdict self_check(const engine& device, const device_caps& caps, kernels::matrix_core core,
                   data_types product_type, std::span<const std::string> saved_passes);

}  // namespace clinfer
