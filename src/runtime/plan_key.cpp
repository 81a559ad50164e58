#include "runtime/plan_key.hpp"

#include <utility>

#include "core/errors.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {
namespace {

constexpr std::int64_t least_symbol = 2;

// Larger ones stand for "to the end".
bool is_symbol(std::int64_t value) {
  return least_symbol <= value && value < INT32_MAX;
}

bool has_integers(const passes::plan_input& input) {
  return input.values && input.values->count() <= ops::most_size_elements &&
         (input.values->type() == data_types::i32 || input.values->type() == data_types::i64);
}

// The input with what `replace` makes of each symbol, which it is given with its place.
template <class Replace>
value_type replace_symbols(const passes::plan_input& input, Replace replace) {
  value_type value{input.description.data_type, input.description.size};
  if (has_integers(input)) value.elements = ops::elements_of(*input.values);
  const std::size_t count = input.values ? value.elements.size() : value.shape.rank();
  for (std::size_t place = 0; place < count; ++place) {
    extent& number = input.values ? value.elements[place] : value.shape[place];
    if ((input.symbolic >> place & 1U) != 0 && is_symbol(number)) number = replace(number, place);
  }
  return value;
}

// Null unless it is an axis of one of the program's inputs.
const dimension* declaration_of(const segment& owner, std::size_t index, const passes::plan_input& input,
                                std::size_t axis) {
  if (!owner.is_worth_specialising() || input.values) return nullptr;
  const detail::program_state& program = owner.program;
  return &program.inputs[program.input_index(owner.input_ids[index])].shape[axis];
}

// States that are equally long will stay so. With one symbol for all, the layers share their formulas.
void unite_lengths(const detail::program_state& program, std::span<const passes::plan_input> inputs,
                   symbol_table& symbols) {
  std::vector<std::pair<extent, extent>> equal_lengths;
  for (const state_facts& each : program.states) {
    if (!each.growing_axis || !inputs[each.input].varying->shape[0].varies()) continue;
    const extent length = inputs[each.input].varying->shape[0];
    const extent first = equal_lengths.empty() ? length : equal_lengths.front().first;
    if (length.example() == first.example()) equal_lengths.emplace_back(first, length);
  }
  if (equal_lengths.size() > 1 && are_equal(equal_lengths)) symbols.solve();
}

}  // namespace

symbolic_key split_symbols(plan_key key) {
  std::vector<std::int64_t> symbols;
  const auto take = [&](std::int64_t size, std::size_t /*place*/) {
    symbols.push_back(size);
    return least_symbol;
  };
  for (passes::plan_input& input : key.inputs) {
    const value_type value = replace_symbols(input, take);
    input.description.size = value.shape;
    if (!value.elements.empty()) input.values = ops::tabulate({value.elements}, value);
  }
  return {std::move(key), std::move(symbols)};
}

std::vector<passes::plan_input> with_symbols(const segment& owner, const plan_key& key,
                                             symbol_table& symbols) {
  std::vector<passes::plan_input> inputs = key.inputs;
  std::set<std::string> names;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto add = [&](std::int64_t size, std::size_t place) {
      const dimension* declared = declaration_of(owner, index, inputs[index], place);
      const std::string label = declared != nullptr ? declared->symbol : "";
      // Two axes of one label may still differ.
      const bool has_own_label = !label.empty() && names.emplace(label).second;
      return symbols.add_symbol(has_own_label ? label : fmt::format("{}[{}]", owner.input_ids[index], place),
                                size, least_symbol);
    };
    inputs[index].varying = replace_symbols(inputs[index], add);
  }
  if (owner.part == segment::role::whole) unite_lengths(owner.program, inputs, symbols);
  return inputs;
}

plan_key with_all_axes_varying(const segment& owner, plan_key key) {
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    tensor& shape = key.inputs[index].description.size;
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
      const dimension* declared = declaration_of(owner, index, key.inputs[index], axis);
      if (declared != nullptr && declared->is_symbolic && declared->admits(least_symbol))
        shape[axis] = std::max(shape[axis], least_symbol);
    }
  }
  return key;
}

}  // namespace clinfer
