#pragma once

#include <string>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"

namespace clinfer::test {

topology import_bytes(const std::string& bytes);

// An imported topology's outputs by the host reference, so that a fault is the importer's, not the
// compiler's.
std::vector<host_tensor> interpret(const topology& model, const std::vector<host_tensor>& inputs = {});

}  // namespace clinfer::test
