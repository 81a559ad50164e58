#pragma once

#include "clinfer/load.hpp"

namespace clinfer {

// Does what `load_options::keeps_past` asks for.
model_package with_pasts_kept(model_package found, const load_options& options);

}  // namespace clinfer
