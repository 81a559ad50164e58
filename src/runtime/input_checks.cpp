#include "runtime/input_checks.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/memory_state.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given) {
  const bool takes_any_shape = declared.is_sequence && declared.shape.empty();
  if (given.data_type != declared.data_type ||
      !(takes_any_shape || std::ranges::equal(declared.shape, given.size, &dimension::admits))) {
    fail("input \"{}\" is {} {}, but must be {}", id, given.data_type, given.size, declared.to_string());
  }
}

void check_unmapped(const primitive_id& id, const memory& used) {
  require(!is_mapped(used), "a pointer to the memory of \"{}\" is alive; destroy it before the run", id);
}

place_mask symbolic_axes(const input_layout& declared) {
  place_mask mask = declared.is_sequence && declared.shape.empty() ? all_places : 0;
  for (std::size_t axis = 0; axis < declared.shape.size(); ++axis)
    mask |= declared.shape[axis].is_symbolic ? 1U << axis : 0;
  return mask;
}

passes::plan_input plan_input_of(const segment& reader, std::size_t index,
                                 const std::optional<memory>& data) {
  const primitive_id& id = reader.input_ids[index];
  const input_layout& declared =
      reader.program.inputs[reader.part == segment::role::whole ? index : reader.program.input_index(id)];
  if (!data) {
    const std::optional<layout> fixed = fixed_layout(declared);
    require(fixed && !reader.input_is_bound[index], "input \"{}\" has no data", id);
    return {*fixed};
  }
  // Only a state can be stored in another type than is declared.
  layout description = data->get_layout();
  const bool is_halved = std::exchange(description.data_type, declared.data_type) != declared.data_type;
  if (!reader.input_is_bound[index])
    return {.description = description, .symbolic = symbolic_axes(declared), .is_halved = is_halved};
  return {.description = description,
          .values = to_host_tensor(*data).converted(declared.data_type).clone(),
          .symbolic = all_places};
}

}  // namespace clinfer
