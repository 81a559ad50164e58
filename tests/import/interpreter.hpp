// Running imported models on the host reference, without kernels. The conformance tests share it.
#pragma once

#include <string>
#include <vector>

#include "clinfer/topology.hpp"
#include "graph/evaluator.hpp"

namespace clinfer::test {

topology import_bytes(const std::string& bytes);

// The outputs by each primitive's own reference, so that a fault is the importer's, not the compiler's.
std::vector<host_tensor> interpret(const topology& model, const std::vector<host_tensor>& inputs = {});

// The same where some are sequences, or absent.
std::vector<host_value> interpret_values(const topology& model, const std::vector<host_value>& inputs);

// Whether it has no loop, sequence or optional value, which a single plan cannot hold.
bool fits_one_plan(const topology& model);

// The outputs by the core primitives that a plan for these inputs would consist of.
std::vector<host_tensor> interpret_plan(const topology& model, const std::vector<host_tensor>& inputs);

}  // namespace clinfer::test
