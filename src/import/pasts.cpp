// Exporters name a present like its past, with "present" in place of "past" or of "past_key_values".
#include "import/pasts.hpp"

#include <set>
#include <string_view>

namespace clinfer {

std::map<primitive_id, primitive_id> find_pasts(const topology& model) {
  const std::vector<primitive_id> outputs = model.get_output_ids();
  std::set<primitive_id> unpaired(outputs.begin(), outputs.end());
  std::map<primitive_id, primitive_id> pairs;
  for (const primitive_id& input : model.get_input_ids()) {
    const auto mentions = [&](std::string_view word) { return input.find(word) != primitive_id::npos; };
    if (mentions("encoder") || mentions("cross")) continue;
    for (const std::string_view word : {"past_key_values", "past"}) {
      if (!mentions(word) || pairs.contains(input)) continue;
      const primitive_id present = primitive_id(input).replace(input.find(word), word.size(), "present");
      if (unpaired.erase(present) != 0) pairs.emplace(input, present);
    }
  }
  return pairs;
}

model_package with_pasts_kept(model_package found, const load_options& options) {
  if (!options.keeps_past) return found;
  for (const auto& [past, present] : find_pasts(found.description)) found.description.state(past, present);
  return found;
}

}  // namespace clinfer
