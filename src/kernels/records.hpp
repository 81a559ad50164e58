// Lets a kernel read weights that have an encoding; see records.cl.
#pragma once

#include <string_view>

#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

// Adds `args->name`, which points at the record in which the view starts, and defines `name_encoding`.
void add_records(source_builder& source, std::string_view name, const operand& weights);
// That if it has an encoding, and otherwise an ordinary input.
void add_input_or_records(source_builder& source, std::string_view name, const operand& tensor);
// The code of its first record at which a view starts. For the weights of a product this is 0.
extent start_in_record(const operand& weights);

// Whether it is a product by such weights.
bool multiplies_records(const step& work);

}  // namespace clinfer::kernels
