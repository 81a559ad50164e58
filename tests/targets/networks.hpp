// The shapes of two well-known networks, with weights of zero. Layers that repeat another are left out.
#pragma once

#include "support/test_case.hpp"

namespace clinfer::test {

test_case resnet50(std::int64_t batch);
test_case bert_base(std::int64_t batch);

// A convolution of bytes, with a residual.
test_case quantised_block();
// Nodes whose kernels those lack.
test_case other_kernels();

}  // namespace clinfer::test
