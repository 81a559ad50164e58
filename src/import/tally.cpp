#include "import/tally.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace clinfer {

void tally::add_nodes(std::size_t count) {
  nodes_ += count;
  require(nodes_ <= limits::most_nodes, "the model has more than {} nodes", limits::most_nodes);
}

void tally::add_entries(std::size_t count) {
  entries_ += count;
  require(entries_ <= limits::most_entries,
          "the model has more than {} attributes, connections and list entries", limits::most_entries);
}

void tally::add_text(std::size_t bytes) {
  text_bytes_ += bytes;
  require(text_bytes_ <= limits::most_text_bytes, "the model has more than {} MiB of names and other text",
          limits::most_text_bytes >> 20U);
}

void tally::add_document(std::string_view text, std::string_view marks) {
  add_text(text.size());
  for (const char mark : marks) add_entries(static_cast<std::size_t>(std::ranges::count(text, mark)));
}

void tally::add(const tally& other) {
  add_nodes(other.nodes_);
  add_entries(other.entries_);
  add_text(other.text_bytes_);
}

void check_nesting(int depth) {
  require(depth <= limits::most_nesting, "the model's parts nest more than {} deep", limits::most_nesting);
}

}  // namespace clinfer
