#pragma once

#include <string>

#include "clinfer/engine.hpp"

namespace clinfer::faults {

// An engine all of whose calls go through the injector. No OpenCL call may come before the first.
engine open_faulty(const std::string& id, const engine_configuration& configuration);

}  // namespace clinfer::faults
