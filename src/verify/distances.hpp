// How far the device's tensors are from the host's.
#pragma once

#include <span>

#include "core/host_tensor.hpp"

namespace clinfer::verifying {

// As `verify_result` has it. It is infinite if their sizes differ.
double error_of(const host_tensor& found, const host_tensor& expected);
// The worst among the tensors of an output. It is infinite if their shapes differ.
double error_of(std::span<const host_tensor> found, std::span<const host_tensor> expected);

// A plan may keep integers of i8 as u8, or the other way round.
host_tensor quantised_as(data_types type, const host_tensor& integers);
// The root mean square of the differences, as a share of the 256 integers.
double error_of_quantised(const host_tensor& found, const host_tensor& expected);

}  // namespace clinfer::verifying
