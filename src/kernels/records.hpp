// Lets a kernel read weights that have an encoding; see records.cl.
#pragma once

#include <string_view>

#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

// Adds `args->name`, which points at the record in which the view starts, and defines `name_encoding`.
void add_records(source_builder& source, std::string_view name, const operand& weights);
// The code of that record at which it starts. For the weights of a product this is 0.
extent start_in_record(const operand& weights);

// Whether it is a product by such weights.
bool multiplies_records(const step& work);

}  // namespace clinfer::kernels
