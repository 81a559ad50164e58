// The OpenCL C compiler of NVIDIA's driver, called without OpenCL. It gives the same PTX, but needs no
// context, which takes two seconds to make while the driver's cache is empty. NVIDIA does not document the
// call and it is not safe for threads, so only builder processes make it, and what fails there is built
// through OpenCL.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "backends/device.hpp"

namespace clinfer::backend::nvidia {

bool has_compiler();
// `options` are OpenCL's. What is built is PTX, with its instructions for sm_90a uncovered.
builder_recipe compiler_recipe(int architecture, std::string options);
source_compiler open_compiler(std::span<const std::string> arguments);

}  // namespace clinfer::backend::nvidia
