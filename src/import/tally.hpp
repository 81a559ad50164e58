#pragma once

#include <cstddef>
#include <string_view>

namespace clinfer {

// How much a model has of what core/limits.hpp limits. A reader counts before it allocates; a sum past its
// limit throws `invalid_input`, and so does every later addition to it.
class tally {
 public:
  void add_nodes(std::size_t count);
  void add_entries(std::size_t count);
  void add_text(std::size_t bytes);
  // A text format, in which each entry comes with one of the characters in `marks`.
  void add_document(std::string_view text, std::string_view marks);
  void add(const tally& other);

 private:
  std::size_t nodes_ = 0;
  std::size_t entries_ = 0;
  std::size_t text_bytes_ = 0;
};

void check_nesting(int depth);

}  // namespace clinfer
