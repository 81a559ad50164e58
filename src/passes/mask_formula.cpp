#include "passes/mask_formula.hpp"

#include <algorithm>
#include <cmath>

#include "ops/operands.hpp"

namespace clinfer::passes {
namespace {

// Exporters need a few dozen nodes. What lies further is taken as it is.
constexpr int deepest_mask = 48;
constexpr std::size_t most_mask_nodes = 512;

bool holds_indices(const node& which) {
  return which.value.type == data_types::i32 || which.value.type == data_types::i64;
}

// A larger one is no index, and arithmetic on it might wrap.
std::optional<coordinate> if_moderate(const coordinate& number, const extents& space) {
  constexpr std::int64_t limit = 1 << 30;
  const bool fits = number.most(space).example() <= limit && number.constant.example() >= -limit &&
                    number.least(space).example() >= -limit;
  return fits ? std::optional(number) : std::nullopt;
}

// These never fail, and do not tell the two zeros apart.
bool is_mask_arithmetic(const node& which) {
  if (const auto* function = which.as<activation>())
    return function->function == activation_func::negative ||
           function->function == activation_func::logical_not;
  if (const auto* function = which.as<eltwise>()) {
    using enum eltwise_mode;
    return function->mode <= not_equal && function->mode != div && function->mode != pow;
  }
  return which.is<select, reorder>();
}

// The first element and the step of integers that grow evenly, if they are small enough never to wrap.
std::optional<std::pair<std::int64_t, std::int64_t>> as_progression(const host_tensor& values) {
  const auto is_small = [&](std::int64_t place) { return std::abs(values.real(place)) < 0x1p24; };
  if (!is_small(0) || !is_small(values.count() - 1)) return std::nullopt;
  const std::int64_t first = values.integer(0);
  const std::int64_t step =
      (values.integer(values.count() - 1) - first) / std::max<std::int64_t>(values.count() - 1, 1);
  for (std::int64_t place = 0; place < values.count(); ++place) {
    if (values.integer(place) != first + place * step) return std::nullopt;
  }
  return std::pair{first, step};
}

// For a matrix that has one value up to a diagonal, and another beyond. Its columns stand for the keys.
std::optional<lead_test> as_triangle(const host_tensor& values) {
  const tensor& shape = values.shape();
  if (shape.rank() < 2) return std::nullopt;
  const std::int64_t columns = shape[shape.rank() - 1];
  const std::int64_t rows = shape[shape.rank() - 2];
  if (rows < 2 || rows * columns != values.count()) return std::nullopt;
  const double up_to = values.real(0);
  const double beyond = values.real(columns - 1);
  std::int64_t last = 0;
  while (last + 1 < columns && values.real(last + 1) == up_to) ++last;
  for (std::int64_t place = 0; place < values.count(); ++place) {
    if (values.real(place) != (place % columns - place / columns <= last ? up_to : beyond))
      return std::nullopt;
  }
  return up_to == beyond ? std::nullopt : std::optional(lead_test{last, up_to, beyond});
}

std::optional<coordinate> index_arithmetic(const node& which, const std::vector<coordinate>& operands) {
  if (!holds_indices(which)) return std::nullopt;
  if (which.is<reorder>()) return operands[0];
  if (which.is<activation>()) return operands[0] * -1;
  if (!which.is<eltwise>()) return std::nullopt;
  switch (which.as<eltwise>()->mode) {
    case eltwise_mode::sum: return operands[0] + operands[1];
    case eltwise_mode::sub: return operands[0] + operands[1] * -1;
    case eltwise_mode::prod:
      if (operands[0].is_constant()) return operands[1] * operands[0].constant;
      return operands[1].is_constant() ? std::optional(operands[0] * operands[1].constant) : std::nullopt;
    default: return std::nullopt;
  }
}

// What is at most 0 just where the comparison holds.
std::optional<coordinate> excess_of(const node& which, const std::vector<coordinate>& operands) {
  if (!which.is<eltwise>()) return std::nullopt;
  const coordinate difference = operands[0] + operands[1] * -1;
  switch (which.as<eltwise>()->mode) {
    case eltwise_mode::less_equal: return difference;
    case eltwise_mode::less: return difference + coordinate{1};
    case eltwise_mode::greater_equal: return difference * -1;
    case eltwise_mode::greater: return difference * -1 + coordinate{1};
    default: return std::nullopt;
  }
}

}  // namespace

mask_formula::mask_formula(const graph& network, node_id mask, const extents& space)
    : mask_formula(network, space) {
  root_ = term_of(mask, broadcast_position(own_position(space), network[mask].value.shape), deepest_mask);
}

std::size_t mask_formula::term_of(node_id id, const position& at, int depth) {
  const auto is_same = [](const coordinate& left, const coordinate& right) {
    return is_surely_equal(left, right);
  };
  for (auto [entry, end] = known_.equal_range(id); entry != end; ++entry) {
    if (std::ranges::equal(entry->second.first, at, is_same)) return entry->second.second;
  }
  const std::optional<std::size_t> found =
      depth > 0 && known_.size() < most_mask_nodes ? traced(id, at, depth - 1) : std::nullopt;
  return known_.emplace(id, std::pair{at, found ? *found : add(leaf(id, at))})->second.second;
}

std::size_t mask_formula::add(mask_term added) {
  terms_.push_back(std::move(added));
  return terms_.size() - 1;
}

std::optional<std::size_t> mask_formula::traced(node_id id, const position& at, int depth) {
  const node& current = (*network_)[id];
  if (current.role() == ops::role::view) return through_view(id, at, depth);
  if (current.is<take>()) return through_lookup(id, at, depth);
  if (current.is<concatenation>()) return through_concatenation(id, at, depth);
  return is_mask_arithmetic(current) ? std::optional(add(pointwise(id, at, depth))) : std::nullopt;
}

std::optional<std::size_t> mask_formula::through_view(node_id id, const position& at, int depth) {
  const node& current = (*network_)[id];
  const std::optional<position> before = position_before(*network_, current, at, space_);
  if (!before) return std::nullopt;
  const node& input = (*network_)[current.inputs[0]];
  if (!input.is<scatter>()) return term_of(current.inputs[0], *before, depth);
  if (!current.is<reshape>() || !replaces_all(input, current.value.shape, depth)) return std::nullopt;
  return term_of(input.inputs[2], *before, depth);
}

// PyTorch assigns to a slice by a scatter, even if the slice is the whole tensor.
bool mask_formula::replaces_all(const node& update, const extents& shape, int depth) const {
  const extents& column = update.value.shape;
  if (*update.as<scatter>() != scatter{} || column.rank() != 2 || column[1] != 1 ||
      !is_surely_equal((*network_)[update.inputs[1]].value.shape, column))
    return false;
  const coordinate place = row_major_place(own_position(shape), shape);
  mask_formula targets(*network_, shape);
  const std::size_t target = targets.term_of(update.inputs[1], {place, {}}, depth / 2);
  return targets.terms_[target].index && is_surely_equal(*targets.terms_[target].index, place);
}

// One whose indices may lie outside their axes stays, and so reports them.
std::optional<std::size_t> mask_formula::through_lookup(node_id id, const position& at, int depth) {
  const node& current = (*network_)[id];
  const extents& shape = (*network_)[current.inputs[0]].value.shape;
  position before = broadcast_position(at, shape);
  std::size_t input = 0;
  for (const std::int64_t listed : current.as<take>()->axes) {
    const auto axis = static_cast<std::size_t>(listed);
    const node_id indices = current.inputs[++input];
    const std::size_t term =
        term_of(indices, broadcast_position(at, (*network_)[indices].value.shape), depth);
    const std::optional<coordinate> index = terms_[term].index;
    if (!index || index->least(space_) < 0 || index->most(space_) >= shape[axis]) return std::nullopt;
    before[axis] = *index;
  }
  return term_of(current.inputs[0], before, depth);
}

std::optional<std::size_t> mask_formula::through_concatenation(node_id id, const position& at, int depth) {
  const node& current = (*network_)[id];
  const auto axis = static_cast<std::size_t>(current.as<concatenation>()->axis);
  position before = at;
  for (const node_id part : current.inputs) {
    const extent size = (*network_)[part].value.shape[axis];
    if (is_surely_at_most(before[axis].most(space_), size - 1)) return term_of(part, before, depth);
    if (!is_surely_at_most(size, before[axis].least(space_))) break;
    before[axis].constant -= size;
  }
  return std::nullopt;
}

mask_term mask_formula::leaf(node_id id, const position& at) const {
  const node& current = (*network_)[id];
  mask_term found{id, at};
  const coordinate place = row_major_place(at, current.value.shape);
  if (const ops::size_table* table = current.table(); table != nullptr && holds_indices(current)) {
    if (table->rule == ops::counting_table().rule) found.index = place;
    if (table->rule == nullptr && place.is_constant() && !place.constant.varies())
      found.index = if_moderate({table->sizes[static_cast<std::size_t>(place.constant.example())]}, space_);
  }
  const host_tensor* values = current.constant();
  if (values == nullptr || values->is_deferred()) return found;
  if (const auto line = holds_indices(current) ? as_progression(*values) : std::nullopt)
    found.index = place * line->second + coordinate{line->first};
  // A double cannot hold every integer.
  if (ops::is_integer(values->type()) && !ops::is_byte(values->type()) && !found.index) return found;
  bool is_uniform = true;
  for (std::int64_t each = 0; is_uniform && each < values->count(); ++each)
    is_uniform = values->real(each) == values->real(0);
  if (is_uniform) {
    found.number = values->real(0);
  } else if (const std::optional<lead_test> own = as_triangle(*values)) {
    found.test =
        test_of(at.back() + at[at.size() - 2] * -1 + coordinate{-own->last}, own->up_to, own->beyond);
  }
  return found;
}

mask_term mask_formula::pointwise(node_id id, const position& at, int depth) {
  const node& current = (*network_)[id];
  mask_term found{id, at};
  std::vector<coordinate> indices;
  for (const node_id input : current.inputs) {
    found.operands.push_back(term_of(input, broadcast_position(at, (*network_)[input].value.shape), depth));
    if (const auto& index = terms_[found.operands.back()].index) indices.push_back(*index);
  }
  if (indices.size() != current.inputs.size()) return found;
  if (const std::optional<coordinate> index = index_arithmetic(current, indices))
    found.index = if_moderate(*index, space_);
  if (const std::optional<coordinate> excess = excess_of(current, indices))
    found.test = test_of(*excess, 1, 0);
  return found;
}

// For the first value where `excess` is at most 0, and the second elsewhere.
std::optional<lead_test> mask_formula::test_of(const coordinate& excess, double up_to, double beyond) const {
  const position own = own_position(space_);
  const coordinate lead = own.back() + own[own.size() - 2] * -1;
  if (is_surely_equal(excess.slopes, lead.slopes)) return lead_test{-excess.constant, up_to, beyond};
  if (is_surely_equal(excess.slopes, (lead * -1).slopes))
    return lead_test{excess.constant - 1, beyond, up_to};
  return std::nullopt;
}

}  // namespace clinfer::passes
