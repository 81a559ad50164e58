// A kernel that starts early can ask the cache for the next product's weights meanwhile.
#pragma once

#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

// Defines `send_weights_ahead(args)`, for which each of `groups` work-groups has so many senders. With none,
// it does nothing.
void define_weights_ahead(source_builder& source, const step& work, extent groups, int senders,
                          const device_caps& device);

}  // namespace clinfer::kernels
