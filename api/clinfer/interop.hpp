/// @file
/// Sharing buffers, queues and events with the application's own GPU code.
///
/// A CUDA or HIP engine works in its device's primary context, as the vendor's runtime does. For OpenCL, see
/// opencl.hpp. A handle of another API, or a buffer or queue of another context or device, is
/// `invalid_input`.
#pragma once

#include <memory>

#include "clinfer/event.hpp"
#include "clinfer/export.hpp"
#include "clinfer/memory.hpp"
#include "clinfer/native.hpp"
#include "clinfer/network.hpp"

namespace clinfer {

/// Device memory that is the caller's buffer, without a copy. The buffer must hold the layout, margins
/// included, and an address must be a multiple of 16.
/// A `cl_mem` is retained, and must not be write-only. An address must stay valid until `owner` is released,
/// which happens once nothing refers to the memory and its runs have ended.
CLINFER_API memory adopt_buffer(const engine& device, const layout& description, native_buffer buffer,
                                std::shared_ptr<const void> owner = {});

/// An event for `network::execute` to wait for. A `cl_event` is retained; any other must have been recorded,
/// and must outlive the uses of the result.
CLINFER_API event adopt_event(const engine& device, native_event handle);

/// Each of these is valid while its object lives. clinfer knows nothing of the work that is given to them:
/// order it by events, or by sharing a queue.
/// @throws invalid_input for host memory.
CLINFER_API native_buffer get_native(const memory& values);
CLINFER_API native_event get_native(const event& done);
CLINFER_API native_queue get_native(const network& runner);

}  // namespace clinfer
