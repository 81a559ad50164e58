// Rolls, partitions into windows and their inverses only move whole rows, but take a copy for each
// concatenation and each merge of permuted axes. One lookup by a table of rows does them all. It joins the
// kernel of its reader, or else moves before the norm that gives its rows.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "ops/composer.hpp"
#include "ops/operands.hpp"
#include "passes/choose_formats.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

constexpr std::int64_t shortest_gathered_row = 16;
constexpr std::int64_t most_gathered_rows = 1 << 18;
constexpr std::size_t longest_row_chain = 32;

extent row_length(const node& which) {
  const extents& shape = which.value.shape;
  return shape.rank() == 0 ? extent(1) : shape[shape.rank() - 1];
}

bool reduces_rows(const node& which) {
  return which.is<reduce>() &&
         which.as<reduce>()->axes == std::vector{static_cast<std::int64_t>(which.value.shape.rank()) - 1};
}

// Whether it leaves rows whole, and treats all places of its first axis alike.
bool only_moves_rows(const graph& network, const node& current) {
  if (!current.is<reshape, permute, crop, concatenation>() || !ops::is_float(current.value.type))
    return false;
  const node& input = network[current.inputs[0]];
  const auto is_regular = [](const node& which) {
    return which.value.shape.rank() >= 2 && !ops::axes_between(which.value.shape, 1).varies();
  };
  if (!is_regular(current) || !is_regular(input) || row_length(current) != row_length(input)) return false;
  const std::size_t rank = input.value.shape.rank();
  const auto is_inner = [&](std::int64_t axis) {
    const std::size_t resolved = ops::resolve_axis(axis, rank);
    return resolved != 0 && resolved + 1 != rank;
  };
  if (const auto* operation = current.as<permute>()) {
    const std::vector<std::size_t> order = order_of(*operation, rank);
    return order.front() == 0 && order.back() + 1 == rank;
  }
  if (const auto* operation = current.as<crop>())
    return current.inputs.size() == 1 && !operation->axes.empty() &&
           std::ranges::all_of(operation->axes, is_inner);
  return current.is<reshape>() || is_inner(current.as<concatenation>()->axis);
}

// Whether each node's last axis is likely to lie innermost in memory. That of an image does not.
std::vector<bool> find_row_tensors(const graph& network) {
  std::vector<bool> has_rows(network.size());
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    const auto passes_rows = [&](node_id input) {
      return has_rows[input] && is_surely_equal(row_length(network[input]), row_length(current));
    };
    if (const auto* operation = current.as<permute>()) {
      const std::vector<std::size_t> order = order_of(*operation, current.value.shape.rank());
      has_rows[id] = has_rows[current.inputs[0]] ? order.back() + 1 == order.size() : order.back() == 1;
    } else {
      has_rows[id] = current.is<gemm>() || (!current.is<convolution, pooling>() &&
                                            std::ranges::any_of(current.inputs, passes_rows));
    }
  }
  return has_rows;
}

class row_gatherer {
 public:
  explicit row_gatherer(const graph& source) : source_(source), uses_(source) {
    const std::vector<bool> has_rows = find_row_tensors(source);
    for (node_id id = 0; id < source.size(); ++id) {
      const node& current = source[id];
      const auto has_same_start = [&](node_id input) { return starts_[input] == starts_[current.inputs[0]]; };
      const bool continues = has_rows[id] && only_moves_rows(source, current) &&
                             row_length(current) >= shortest_gathered_row &&
                             std::ranges::all_of(current.operands(), has_same_start);
      starts_.push_back(continues ? starts_[current.inputs[0]] : id);
    }
  }

  node_id add(graph& network, node current, node_id id, successors renewed) {
    renewed_ = renewed;
    const auto continues = [&](node_id reader) { return starts_[reader] == starts_[id]; };
    const bool ends_chain =
        starts_[id] != id && (uses_.is_output(id) || !std::ranges::all_of(uses_.of(id), continues));
    const std::optional<node_id> found = ends_chain ? gathered(network, id) : std::nullopt;
    return found ? *found : network.add(std::move(current));
  }

 private:
  // With its start. Empty if it is too long.
  std::set<node_id> chain_to(node_id end) const {
    std::set<node_id> chain{end};
    for (node_id id = end; id != starts_[end]; id = *std::prev(chain.find(id))) {
      chain.insert(source_[id].operands().begin(), source_[id].operands().end());
      if (chain.size() > longest_row_chain) return {};
    }
    return chain;
  }

  // Without a split of axes, the format of the start can make views of permutes and merges.
  bool needs_copy(const std::set<node_id>& chain) const {
    if (std::ranges::any_of(chain, [&](node_id id) { return source_[id].is<concatenation>(); })) return true;
    const extents& shape = source_[*chain.begin()].value.shape;
    std::optional<view> elements = dense_view(shape, row_major(shape.rank()));
    for (auto next = std::next(chain.begin()); next != chain.end(); ++next) {
      const std::size_t rank = elements->axes.size();
      elements = source_.apply_view(source_[*next], *elements);
      if (!elements) return rank > shape.rank();
    }
    return false;
  }

  // The number of items, such as images, within each of which the chain moves rows alike.
  std::optional<extent> count_items(const std::set<node_id>& chain) const {
    const auto first_size = [&](node_id id) { return source_[id].value.shape[0]; };
    const extent items =
        first_size(std::ranges::min(chain, {}, [&](node_id id) { return first_size(id).example(); }));
    const auto fits = [&](node_id id) {
      const std::int64_t times = first_size(id).example() / items.example();
      return is_surely_equal(first_size(id), items * times) &&
             shape_of_item(id, items).count() <= most_gathered_rows;
    };
    return items.example() > 0 && std::ranges::all_of(chain, fits) ? std::optional(items) : std::nullopt;
  }

  // With one element for each row.
  tensor shape_of_item(node_id id, extent items) const {
    tensor shape = source_[id].value.shape.example();
    shape[0] /= items.example();
    shape[shape.rank() - 1] = 1;
    return shape;
  }

  // For each row of one item at the chain's end, its number at the start.
  host_tensor trace_rows(const std::set<node_id>& chain, extent items) const {
    std::map<node_id, host_tensor> rows;
    host_tensor numbers(data_types::i32, shape_of_item(*chain.begin(), items));
    std::iota(numbers.elements<std::int32_t>().begin(), numbers.elements<std::int32_t>().end(), 0);
    rows.emplace(*chain.begin(), numbers);
    for (auto next = std::next(chain.begin()); next != chain.end(); ++next) {
      const node& current = source_[*next];
      std::vector<host_tensor> inputs;
      inputs.reserve(current.inputs.size());
      for (const node_id input : current.operands()) inputs.push_back(rows.at(input));
      rows.emplace(*next, current.is<reshape>() ? inputs[0].with_shape(shape_of_item(*next, items))
                                                : ops::evaluate(*current.operation(), inputs));
    }
    return rows.at(*chain.rbegin());
  }

  // The nodes of a norm of rows that ends at the chain's start, if only the chain needs them.
  std::set<node_id> norm_before(const std::set<node_id>& chain) const {
    const node_id start = *chain.begin();
    std::set<node_id> members;
    const auto is_private = [&](node_id id) {
      return !uses_.is_output(id) && std::ranges::all_of(uses_.of(id), [&](node_id reader) {
        return members.contains(reader) || (reader != start && chain.contains(reader));
      });
    };
    if (!std::all_of(chain.begin(), std::prev(chain.end()), is_private)) return {};
    const auto suits = [&](node_id input) {
      return has_rows_of(input, start) || is_same_for_all_rows(input);
    };
    // That is free in the product's epilogue.
    const auto adds_to_product = [&](const node& which) {
      return which.is<eltwise>() && which.as<eltwise>()->mode == eltwise_mode::sum &&
             std::ranges::any_of(which.inputs, [&](node_id input) { return source_[input].is<gemm>(); });
    };
    // Latest first, so that all readers of a candidate have been decided.
    for (std::set<node_id> candidates{start}; !candidates.empty() && members.size() < longest_row_chain;) {
      const node_id id = candidates.extract(std::prev(candidates.end())).value();
      const node& current = source_[id];
      if (!(reduces_rows(current) || current.is<activation, eltwise, reorder>()) || !has_rows_of(id, start) ||
          !is_private(id) || adds_to_product(current) || !std::ranges::all_of(current.inputs, suits))
        continue;
      members.insert(id);
      candidates.insert(current.inputs.begin(), current.inputs.end());
    }
    return std::ranges::any_of(members, [&](node_id id) { return source_[id].is<reduce>(); })
               ? members
               : std::set<node_id>();
  }

  bool has_rows_of(node_id id, node_id start) const {
    const extents& shape = source_[id].value.shape;
    const extents& wanted = source_[start].value.shape;
    return shape.rank() == wanted.rank() && is_surely_equal(ops::axes_between(shape, 0, shape.rank() - 1),
                                                            ops::axes_between(wanted, 0, shape.rank() - 1));
  }

  bool is_same_for_all_rows(node_id id) const {
    return is_surely_equal(source_[id].value.shape.count(), row_length(source_[id]));
  }

  std::optional<node_id> gathered(graph& network, node_id end) const {
    const std::set<node_id> chain = chain_to(end);
    const std::optional<extent> items = chain.empty() ? std::nullopt : count_items(chain);
    if (!items || !needs_copy(chain)) return std::nullopt;
    const node_id start = starts_[end];
    const extents& shape = source_[end].value.shape;
    const std::int64_t old_rows = shape_of_item(start, *items).count();
    host_tensor rows = trace_rows(chain, *items);
    if (rows.shape()[0] != 1 || shape.rank() < 3) rows = rows.with_shape({1, rows.count(), 1});

    expander builder(network, source_[end].labels);
    const ops::composer writer(builder);
    const ops::value table = writer.constant(rows);
    std::map<node_id, node_id> moved;
    const auto input_of = [&](node_id id) {
      if (const auto known = moved.find(id); known != moved.end()) return known->second;
      const ops::value given(builder, renewed_[id]);
      const extent length = row_length(source_[id]);
      if (!has_rows_of(id, start)) return given.rank() <= 1 ? given.id() : given.reshaped({length}).id();
      const extents flat = ops::joined({{*items, old_rows}, ops::ones(table.rank() - 3), {length}});
      return moved[id] = writer.add(take{{1}}, {given.reshaped(flat), table}).id();
    };
    for (const node_id id : rows.count() <= old_rows ? norm_before(chain) : std::set<node_id>()) {
      const node& member = source_[id];
      std::vector<node_id> inputs(member.inputs.size());
      std::ranges::transform(member.inputs, inputs.begin(), input_of);
      const primitive operation =
          member.is<reduce>() ? primitive(reduce{member.as<reduce>()->mode, {-1}}) : *member.operation();
      moved[id] = expander(network, member.labels).add(operation, inputs);
    }
    return ops::value(builder, input_of(start)).reshaped(shape).id();
  }

  const graph& source_;
  readers uses_;
  std::vector<node_id> starts_;  // Of the chain that each node lies in; else the node itself.
  successors renewed_;
};

}  // namespace

graph gather_rows(const graph& network) {
  row_gatherer gatherer(network);
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    return gatherer.add(result, std::move(current), id, renewed);
  });
}

}  // namespace clinfer::passes
