// The CUDA and HIP back ends, as the rest of the library sees them. Their libraries are loaded on first use.
#pragma once

#include <memory>

#include "backends/device.hpp"

namespace clinfer::backend::cuda_hip {

// Devices are "cuda:N" and "hip:N", numbered as the driver numbers them.
discovery discover_cuda();
discovery discover_hip();
std::shared_ptr<device> open_cuda(const device_caps& described);
std::shared_ptr<device> open_hip(const device_caps& described);

source_compiler open_nvrtc(std::span<const std::string> arguments);

// Turns PTX into machine code for another back end, and holds a context on the GPU while it lives. Any thread
// may call it. Throws `device_error` if CUDA has no such GPU.
using assembler = std::function<std::string(const std::string& entry, std::string ptx)>;
assembler open_assembler(int architecture, int pci_bus);

}  // namespace clinfer::backend::cuda_hip
