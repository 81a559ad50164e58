// The compiler's IR: nodes in an order in which they can run, each yielding one value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"
#include "ops/ops.hpp"

namespace clinfer {

using node_id = std::size_t;
inline constexpr node_id no_node = SIZE_MAX;

struct input_node {
  std::size_t index;  // Among the program's inputs.
};

// What the memory of an output holds before a run.
struct destination_node {
  std::size_t index;  // Among the program's outputs.
};

// A constant that has been packed for the device. The host no longer has its elements.
struct weights_node {
  std::size_t index;  // Among the program's weights.
  // If it holds a deconvolution's weights as those of a convolution, the shape that they had.
  std::optional<tensor> phases_of{};
  // Of bytes: for each output the sum of its weights, in i32, with size 1 on the axes of the depth.
  std::optional<host_tensor> depth_sums{};
  // Of halves: the largest sum of the sizes of one output's weights.
  std::optional<double> gain{};
};

// In the host's share of a program, a run of one of its segments. `nth_result` reads it.
struct segment_node {
  std::size_t index;
};

struct node {
  std::variant<input_node, destination_node, host_tensor, ops::size_table, weights_node, segment_node,
               primitive>
      kind;
  std::vector<node_id> inputs{};
  std::vector<std::string> labels{};  // The user's nodes that it stands for.
  value_type value{};  // An input's shape, and all of a primitive's, is known only in a plan's graph.
  // The node of `from_topology` that has the same value, if there is one. `rewrite` keeps it true.
  // Levels may have moved by 128, between i8 and u8.
  std::optional<node_id> origin{};

  const host_tensor* constant() const { return std::get_if<host_tensor>(&kind); }
  const ops::size_table* table() const { return std::get_if<ops::size_table>(&kind); }
  const primitive* operation() const { return std::get_if<primitive>(&kind); }
  template <class Primitive>
  const Primitive* as() const {
    return std::get_if<Primitive>(operation());
  }
  template <class... Primitives>
  bool is() const {
    return ((as<Primitives>() != nullptr) || ...);
  }
  // Its inputs, but for any bound ones that have stayed as their sizes vary.
  std::span<const node_id> operands() const;
  // Nothing for a leaf. Only the primitives of a plan's graph have one.
  std::optional<ops::role> role() const;
  // As in `convolution "conv1"`.
  std::string description() const;
};

struct graph {
  std::vector<node> nodes;
  std::vector<node_id> outputs;

  const node& operator[](node_id id) const { return nodes[id]; }
  std::size_t size() const { return nodes.size(); }
  node_id add(node added);
  node_id add_constant(const host_tensor& values, std::vector<std::string> labels = {});

  std::vector<value_type> types_of(std::span<const node_id> ids) const;
  // As `ops::apply_view`, for a node of this graph.
  std::optional<view> apply_view(const node& which, const view& input) const;
};

// The inputs that need data, and then those that are state.
std::vector<primitive_id> all_input_ids(const topology& description);
// Those come first. An output may be named by an alias. Constants share their elements with the topology.
graph from_topology(const topology& description, std::span<const primitive_id> outputs);

// Who reads each node.
class readers {
 public:
  explicit readers(const graph& network);

  // In the graph's order, each reader once.
  const std::vector<node_id>& of(node_id id) const { return readers_[id]; }
  bool is_output(node_id id) const { return is_output_[id]; }
  // Whether one node reads it, and nothing else needs it.
  bool has_one(node_id id) const { return readers_[id].size() == 1 && !is_output_[id]; }

 private:
  std::vector<std::vector<node_id>> readers_;
  std::vector<bool> is_output_;
};

// Builds a new graph node by node. `replace` gets each node with its inputs already renumbered, and its id in
// the old graph; it adds what it likes and returns a node of the same value, or `no_node` if nothing needs
// one. Errors gain the node's name.
graph rewrite(const graph& source, const std::function<node_id(graph&, node, node_id)>& replace);
// The same, but `replace` also learns what it has returned for each earlier node.
using successors = std::span<const node_id>;
graph rewrite(const graph& source, const std::function<node_id(graph&, node, node_id, successors)>& replace);

// Throws `internal_error` unless every node comes after its inputs.
void verify(const graph& network);
// The same for a plan's graph, unless each primitive is of the core and has the type and shape that its
// inputs give.
void verify_types(const graph& network);

}  // namespace clinfer
