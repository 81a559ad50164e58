/// @file
/// Sharing an OpenCL context with the application. This header alone needs OpenCL's, so clinfer.hpp leaves it
/// out.
#pragma once

#include <CL/cl.h>

#include "clinfer/engine.hpp"
#include "clinfer/export.hpp"
#include "clinfer/interop.hpp"

namespace clinfer {

/// An engine in the caller's context, which it retains. `device` must be one of the context's.
CLINFER_API engine adopt_context(cl_context context, cl_device_id device,
                                 const engine_configuration& configuration = {});

struct opencl_context {
  cl_context context;
  cl_device_id device;
};

/// It is valid while the engine lives.
/// @throws invalid_input for an engine of CUDA or HIP.
CLINFER_API opencl_context get_opencl_context(const engine& device);

}  // namespace clinfer
