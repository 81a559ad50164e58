#include "runtime/input_checks.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/memory_state.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given) {
  if (given.data_type != declared.data_type ||
      !std::ranges::equal(declared.shape, given.size, &dimension::admits)) {
    fail("input \"{}\" is {} {}, but must be {}", id, given.data_type, given.size, declared.to_string());
  }
}

passes::plan_input plan_input_of(const detail::program_state& owner, std::size_t index,
                                 const std::optional<memory>& data) {
  // Such an input is a few dimensions or bounds. Anything larger is data, which must not be computed on the
  // host.
  constexpr std::int64_t most_bound_elements = 64;
  if (!data) {
    const std::optional<layout> fixed = fixed_layout(owner.inputs[index]);
    require(fixed && !owner.input_is_bound[index], "input \"{}\" has no data", owner.input_ids[index]);
    return {*fixed};
  }
  if (!owner.input_is_bound[index]) return {data->get_layout()};
  require<unsupported>(data->count() <= most_bound_elements,
                       "a shape depends on the {} values of input \"{}\"; at most {} may decide one",
                       data->count(), owner.input_ids[index], most_bound_elements);
  return {data->get_layout(), to_host_tensor(*data).clone()};
}

}  // namespace clinfer
