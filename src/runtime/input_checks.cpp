#include "runtime/input_checks.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given) {
  if (given.data_type != declared.data_type ||
      !std::ranges::equal(declared.shape, given.size, &dimension::admits)) {
    fail("input \"{}\" is {} {}, but must be {}", id, given.data_type, given.size, declared.to_string());
  }
}

}  // namespace clinfer
