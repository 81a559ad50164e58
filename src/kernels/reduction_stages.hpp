// The reductions among a step's terms, which its kernel computes one after another.
#pragma once

#include <vector>

#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

std::vector<const term*> stages_of(const step& work);
// Defines STAGES and `mode_of(stage)`, and adds reduce_totals.cl.
void define_stages(source_builder& source, const step& work);

}  // namespace clinfer::kernels
