/// @file
/// The exceptions that the library throws. Each kind says whose fault the failure is.
#pragma once

#include <stdexcept>

#include "clinfer/export.hpp"

namespace clinfer {

class CLINFER_API error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, topology, argument or tensor is wrong.
class CLINFER_API invalid_input : public error {
 public:
  using error::error;
};

/// A value overflowed f16 in a run that could not be repeated. Its nodes have moved to f32, so run it again.
class CLINFER_API f16_overflow : public invalid_input {
 public:
  using invalid_input::invalid_input;
};

/// The request is valid, but clinfer does not implement it.
class CLINFER_API unsupported : public error {
 public:
  using error::error;
};

/// There is no such device, or its driver reported a failure. `engine::is_lost` tells if it lasts.
class CLINFER_API device_error : public error {
 public:
  using error::error;
};

/// The device or the host has no room, or `engine_configuration::memory_limit` is reached. Smaller work can
/// go on.
class CLINFER_API out_of_memory : public device_error {
 public:
  using device_error::device_error;
};

/// A progress callback asked to stop. What was built until then is kept.
class CLINFER_API cancelled : public error {
 public:
  using error::error;
};

/// A defect in clinfer.
class CLINFER_API internal_error : public error {
 public:
  using error::error;
};

}  // namespace clinfer
