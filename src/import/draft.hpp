#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"
#include "import/narrow.hpp"
#include "import/tally.hpp"

namespace clinfer {

// A topology under translation. Its nodes need no names, so that one layer of a model can be composed of
// several primitives, and it tells what a translator has to know: element types and constants' values.
// It holds the topology to the limits, since a small layer can stand for many nodes and long lists.
class draft {
 public:
  struct value {
    std::size_t index;
    data_types type;  // Of a sequence, that of its tensors.
    bool is_sequence = false;
    bool is_optional = false;
    const narrow_type* narrow = nullptr;  // What the elements are in the model, if `type` only holds them.
  };

  value input(input_layout description);
  value constant(host_tensor values, const narrow_type* narrow = nullptr);
  // No input tells the type of `absent` or of an empty `sequence_of`, so the caller sets it in the result.
  value add(primitive operation, const std::vector<value>& inputs, std::string label);
  // The elements of a constant.
  std::optional<host_tensor> known(value which) const;
  // The same as a list, which counts against the limits each time.
  std::optional<std::vector<std::int64_t>> known_list(value which);
  // Its inputs if it is the result of this primitive, and else none.
  std::vector<value> operands_of(value which, const primitive& operation) const;
  std::size_t size() const { return nodes_.size(); }

  // Gives the index of a new loop. Until that is left, random tensors are drawn anew in each iteration.
  value enter_loop(std::string label);
  void leave_loop() { open_loops_.pop_back(); }

  // The first name becomes the node's id. A later one makes a copy that no other node reads.
  void name(value which, primitive_id id, std::string_view label);
  // A further name that makes no copy. One that is a node's id in the end, or an alias already, is dropped.
  void alias(value which, std::string name);
  // These are left out of the topology, names and all, unless a node that stays reads them or they are kept.
  void supersede(const std::vector<value>& nodes);
  void keep(value which) { nodes_[which.index].is_kept = true; }
  // Nodes without a name get ids that no name clashes with.
  topology finish() &&;

 private:
  struct node {
    std::variant<input_layout, host_tensor, primitive> definition;
    std::vector<value> inputs{};
    std::string label{};
    primitive_id id{};
    bool is_superseded = false;
    bool is_kept = false;
  };

  value result_of(const primitive& operation, const std::vector<value>& inputs) const;
  value drawn_anew(random_tensor operation, value dimensions, const std::string& label);
  value append(node added, value result);
  void name_the_rest();
  std::vector<bool> find_staying() const;

  std::vector<node> nodes_;
  std::map<std::string, std::size_t> aliases_;
  tally size_;
  std::vector<value> open_loops_;
};

}  // namespace clinfer
