// The loops of all formats, as the primitives of control.hpp. A body is translated in line, while a
// `loop_draft` exists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "import/layer_draft.hpp"

namespace clinfer {

class loop_draft {
 public:
  using value = draft::value;

  explicit loop_draft(layer_draft& node);
  loop_draft(const loop_draft&) = delete;
  loop_draft& operator=(const loop_draft&) = delete;
  ~loop_draft();

  // An i64 scalar.
  value index() const { return index_; }
  // What the body reads in place of `first`.
  value variable(value first);
  void hand_on(value variable, value next);
  // A variable that lists what `item` is in each iteration.
  value collect(value item, bool latest_first = false);
  // The loop ends as soon as its condition is false, which may be before the first iteration.
  void repeat_while(value first, value next);

  // Without a count, only the condition ends the loop.
  void close(std::optional<value> count);
  // The last value of a variable, once the loop is closed.
  value result(value variable);

 private:
  struct carried {
    value variable;
    value next;
  };
  std::size_t place_of(value variable) const;

  layer_draft* node_;
  value index_;
  std::vector<carried> variables_;
  std::optional<carried> condition_;
  std::optional<value> closed_;
};

// Throws unless the two are of one type, and both tensors or both sequences.
void require_same_kind(draft::value one, draft::value other, std::string_view what);
// A `branch`.
draft::value chosen(layer_draft& node, draft::value condition, draft::value if_true, draft::value if_false);
draft::value empty_sequence(layer_draft& node, data_types type);

}  // namespace clinfer
