// Which element of a tensor belongs to each point of a space, followed through views.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "ops/composer.hpp"

namespace clinfer::passes {

// An integer at each point of a space: a constant, plus each of the point's coordinates times a slope.
struct coordinate {
  extent constant = 0;
  extents slopes = extents::filled(tensor::max_rank, 0);

  bool is_constant() const;
  extent least(const extents& space) const;
  extent most(const extents& space) const;
};

coordinate operator+(coordinate left, const coordinate& right);
coordinate operator*(coordinate number, extent factor);
bool is_surely_equal(const coordinate& left, const coordinate& right);

// A coordinate for each axis of a tensor.
using position = std::vector<coordinate>;

// That of a tensor whose shape is the space.
position own_position(const extents& space);
// That of a tensor of this shape, if it is broadcast to the one that `at` is of.
position broadcast_position(const position& at, const extents& shape);
coordinate row_major_place(const position& at, const extents& shape);
// That of a view's input. Nothing if it takes a division. It may guard that an index stays within its axis.
std::optional<position> position_before(const graph& network, const node& view_node, const position& at,
                                        const extents& space);

// A view of `source` that broadcasts to the space. Nothing unless the position only crops and permutes.
std::optional<ops::value> viewed_at(ops::value source, const position& at, const extents& space);

}  // namespace clinfer::passes
