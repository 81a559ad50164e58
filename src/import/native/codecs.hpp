// What more than one of clinfer's own files holds.
#pragma once

#include "clinfer/primitives.hpp"
#include "clinfer/tuning.hpp"
#include "import/native/json.hpp"

namespace clinfer::native {

// As in {"softmax": {"axis": 1}}.
CLINFER_CODEC(primitive);
// The list of devices.
CLINFER_CODEC(tuning);

}  // namespace clinfer::native
