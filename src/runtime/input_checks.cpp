#include "runtime/input_checks.hpp"

#include <algorithm>
#include <map>

#include "core/errors.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given) {
  const auto fits = [](const dimension& expected, std::int64_t size) {
    return expected.is_symbolic || expected.size == size;
  };
  if (given.data_type != declared.data_type || !std::ranges::equal(declared.shape, given.size, fits)) {
    fail("input \"{}\" is {} {}, but must be {}", id, given.data_type, given.size, declared.to_string());
  }
}

void check_symbols(const detail::program_state& owner, const plan_key& key) {
  std::map<std::string_view, std::pair<std::int64_t, std::size_t>> first_seen;
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    const std::vector<dimension>& shape = owner.inputs[index].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].symbol.empty()) continue;
      const std::int64_t size = key.inputs[index].description.size[axis];
      const auto [first_size, first_input] =
          first_seen.try_emplace(shape[axis].symbol, size, index).first->second;
      require(size == first_size, R"(the dimension "{}" is {} in input "{}", but {} in input "{}")",
              shape[axis].symbol, size, owner.input_ids[index], first_size, owner.input_ids[first_input]);
    }
  }
}

}  // namespace clinfer
