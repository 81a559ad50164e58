// An element of a mask of attention, as a formula of its place among the scores.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.hpp"
#include "passes/coordinates.hpp"

namespace clinfer::passes {

// A key's *lead* is its index less that of the query. This takes one value up to a lead, and another beyond.
struct lead_test {
  extent last;
  double up_to;
  double beyond;
};

struct mask_term {
  // It is always this node's element at this position. Any of the rest says more.
  node_id source;
  position at;
  std::optional<double> number{};
  std::optional<coordinate> index{};
  std::optional<lead_test> test{};
  std::vector<std::size_t> operands{};  // Earlier terms, to which the node's primitive is applied.
};

// The last two axes of the space are those of the queries and the keys.
class mask_formula {
 public:
  mask_formula(const graph& network, node_id mask, const extents& space);

  // Each comes after its operands.
  const std::vector<mask_term>& terms() const { return terms_; }
  std::size_t root() const { return root_; }

 private:
  std::size_t term_of(node_id id, const position& at, int depth);
  std::size_t add(mask_term added);
  std::optional<std::size_t> traced(node_id id, const position& at, int depth);
  std::optional<std::size_t> through_view(node_id id, const position& at, int depth);
  std::optional<std::size_t> through_lookup(node_id id, const position& at, int depth);
  std::optional<std::size_t> through_concatenation(node_id id, const position& at, int depth);
  bool replaces_all(const node& update, const extents& shape, int depth) const;
  mask_term leaf(node_id id, const position& at) const;
  mask_term pointwise(node_id id, const position& at, int depth);
  std::optional<lead_test> test_of(const coordinate& excess, double up_to, double beyond) const;
  mask_formula(const graph& network, const extents& space) : network_(&network), space_(space) {}

  const graph* network_;
  extents space_;
  std::vector<mask_term> terms_;
  std::multimap<node_id, std::pair<position, std::size_t>> known_;
  std::size_t root_ = 0;
};

}  // namespace clinfer::passes
