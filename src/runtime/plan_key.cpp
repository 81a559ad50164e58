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

// The input with what `replace` makes of each symbol, which it is given with its name.
template <class Replace>
value_type replace_symbols(const detail::program_state& owner, std::size_t index,
                           const passes::plan_input& input, Replace replace) {
  value_type value{input.description.data_type, input.description.size};
  if (has_integers(input)) {
    value.elements = ops::elements_of(*input.values);
    for (std::size_t place = 0; place < value.elements.size(); ++place) {
      if (is_symbol(value.elements[place])) value.elements[place] = replace(value.elements[place], "", place);
    }
  }
  for (std::size_t axis = 0; !input.values && axis < value.shape.rank(); ++axis) {
    const dimension& declared = owner.inputs[index].shape[axis];
    if (declared.is_symbolic && is_symbol(value.shape[axis]))
      value.shape[axis] = replace(value.shape[axis], declared.symbol, axis);
  }
  return value;
}

}  // namespace

symbolic_key split_symbols(const detail::program_state& owner, plan_key key) {
  std::vector<std::int64_t> symbols;
  const auto take = [&](std::int64_t size, std::string_view /*label*/, std::size_t /*place*/) {
    symbols.push_back(size);
    return least_symbol;
  };
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    passes::plan_input& input = key.inputs[index];
    const value_type value = replace_symbols(owner, index, input, take);
    input.description.size = value.shape;
    if (!value.elements.empty()) input.values = ops::tabulate({value.elements}, value);
  }
  return {std::move(key), std::move(symbols)};
}

std::vector<passes::plan_input> with_symbols(const detail::program_state& owner, const plan_key& key,
                                             symbol_table& symbols) {
  std::vector<passes::plan_input> inputs = key.inputs;
  std::set<std::string> names;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto add = [&](std::int64_t size, std::string_view label, std::size_t place) {
      // Two axes of one label may still differ.
      const bool has_own_label = !label.empty() && names.emplace(label).second;
      return symbols.add_symbol(
          has_own_label ? std::string(label) : fmt::format("{}[{}]", owner.input_ids[index], place), size,
          least_symbol);
    };
    inputs[index].varying = replace_symbols(owner, index, inputs[index], add);
  }
  return inputs;
}

plan_key with_all_axes_varying(const detail::program_state& owner, plan_key key) {
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    tensor& shape = key.inputs[index].description.size;
    for (std::size_t axis = 0; !key.inputs[index].values && axis < shape.rank(); ++axis) {
      const dimension& declared = owner.inputs[index].shape[axis];
      if (declared.is_symbolic && declared.admits(least_symbol))
        shape[axis] = std::max(shape[axis], least_symbol);
    }
  }
  return key;
}

}  // namespace clinfer
