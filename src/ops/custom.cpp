// Kernels that the user wrote.
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {

value_type infer(const custom& operation, types inputs) {
  require(!operation.source.empty() && !operation.entry_point.empty(),
          "a custom kernel needs a source and an entry point");
  const auto& global = operation.global_size;
  const auto& local = operation.local_size;
  require(global.size() <= 3, "the global size is {}, but should have at most 3 entries", list_text(global));
  const value_type result{operation.data_type.value_or(inputs[0].type),
                          operation.shape ? extents(*operation.shape) : inputs[0].shape};
  const std::vector<std::int64_t> work =
      global.empty() ? std::vector<std::int64_t>{result.shape.count()} : global;
  require(local.empty() || local.size() == work.size(),
          "the local size is {}, but should have the entries of the global size {}", list_text(local),
          list_text(work));
  for (const std::int64_t size : global) require_at_least("global size", size, 1);
  for (std::size_t axis = 0; axis < local.size(); ++axis) {
    require(local[axis] > 0 && work[axis] % local[axis] == 0,
            "the local size {} should divide the global size {}", list_text(local), list_text(work));
  }
  for (const value_type& input : inputs) {
    require<unsupported>(input.shape.count() != 0 || result.shape.count() == 0,
                         "a custom kernel cannot read the empty input {}", input.shape);
  }
  return result;
}

host_tensor evaluate(const custom& operation, tensors /*inputs*/, const value_type& /*result*/) {
  fail<unsupported>("the custom kernel {} runs only on a device", operation.entry_point);
}

}  // namespace clinfer::ops::rules
