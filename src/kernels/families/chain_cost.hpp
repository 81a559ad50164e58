// The estimates by which a GPU's chains are weighed against their steps apart.
#pragma once

#include <optional>

#include "kernels/family.hpp"

namespace clinfer::kernels {

// Of moving all that the step reads and writes.
double memory_cycles(const step& work, const device_caps& device);
// Of a whole launch, whose own time is hidden as far as there is other work.
double step_cycles(const step& work, double busy_cycles, const device_caps& device);
// The same for a product's best kernel.
double product_cycles(const step& work, const selector& choices);
// Empty if it has no kernel, or none on the core that was asked for.
std::optional<double> cycles_of_chain(const step& work, const selector& choices);

}  // namespace clinfer::kernels
