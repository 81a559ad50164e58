#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"
#include "import/doubles.hpp"
#include "import/tally.hpp"

namespace clinfer {

// A topology under translation. Its nodes need no names, so that one layer of a model can be composed of
// several primitives, and it tells what a translator has to know: element types and constants' values.
// It holds the topology to the limits, since a small layer can stand for many nodes and long lists.
class draft {
 public:
  struct value {
    std::size_t index;
    data_types type;
    bool is_double = false;  // In the model. Here it is rounded to f32.
  };

  value input(input_layout description);
  value constant(host_tensor values);
  value constant(const exact_constant& stored);
  // What reads doubles becomes a constant. Failing that it is refused, unless rounding first does no harm.
  value add(primitive operation, const std::vector<value>& inputs, std::string label);
  // The elements of a constant, with doubles rounded.
  std::optional<host_tensor> known(value which) const;
  // The same as a list, which counts against the limits each time.
  std::optional<std::vector<std::int64_t>> known_list(value which);
  std::size_t size() const { return nodes_.size(); }
  // Whether a suppression so far fills its result up with rows of -1.
  bool may_have_spare_rows() const { return may_have_spare_rows_; }

  // The first name becomes the node's id. A later one makes a copy that no other node reads.
  void name(value which, primitive_id id, std::string_view label);
  // Nodes without a name get ids that no name clashes with.
  topology finish() &&;

 private:
  struct node {
    std::variant<input_layout, host_tensor, primitive> definition;
    std::vector<value> inputs{};
    std::string label{};
    primitive_id id{};
    std::optional<exact_constant> doubles{};
  };

  std::optional<exact_constant> exact_result(const primitive& operation, const std::vector<value>& inputs);
  value append(node added, data_types type);
  void name_the_rest();

  std::vector<node> nodes_;
  tally size_;
  bool may_have_spare_rows_ = false;
};

}  // namespace clinfer
