#include "passes/find_occasions.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace clinfer::passes {
namespace {

// A side is one arm of a branch or the body of a loop; side 0 is the whole run. An occasion is a set of
// sides, any of which calls for a node. Each is kept in its shortest form, so that equal ones have equal
// numbers.
class occasion_table {
 public:
  occasion_table() { number_of({0}); }

  // The occasion of a new side of a node that has the occasion `outer`.
  std::size_t add_side(std::size_t outer, std::optional<std::size_t> other_arm = {}) {
    const sides& around = *occasions_[outer];
    sides_.push_back({around.size() == 1 ? std::optional(*around.begin()) : std::nullopt});
    if (other_arm) sides_.back().other_arm = *occasions_[*other_arm]->begin();
    return number_of({sides_.size() - 1});
  }

  std::size_t either(std::size_t first, std::size_t second) {
    if (first == second || std::min(first, second) == every_occasion) return std::min(first, second);
    sides all = *occasions_[first];
    all.insert(occasions_[second]->begin(), occasions_[second]->end());
    // A side comes after its parent, so this meets the parents that it adds.
    for (auto place = all.rbegin(); place != all.rend(); ++place) {
      const auto& [parent, other_arm] = sides_[*place];
      if (parent && other_arm && all.contains(*other_arm)) all.insert(*parent);
    }
    if (all.contains(0)) return every_occasion;
    sides outermost;
    std::ranges::copy_if(all, std::inserter(outermost, outermost.end()),
                         [&](std::size_t each) { return !lies_within(each, all); });
    return number_of(std::move(outermost));
  }

 private:
  using sides = std::set<std::size_t>;
  struct side {
    std::optional<std::size_t> parent{};
    std::optional<std::size_t> other_arm{};  // Only the later of two knows the other.
  };

  bool lies_within(std::size_t inner, const sides& all) const {
    for (auto outer = sides_[inner].parent; outer; outer = sides_[*outer].parent) {
      if (all.contains(*outer)) return true;
    }
    return false;
  }

  std::size_t number_of(sides occasion) {
    const auto [entry, is_new] = numbers_.try_emplace(std::move(occasion), occasions_.size());
    if (is_new) occasions_.push_back(&entry->first);
    return entry->second;
  }

  std::vector<side> sides_{{}};
  std::map<sides, std::size_t> numbers_;
  std::vector<const sides*> occasions_;
};

}  // namespace

std::vector<std::size_t> find_occasions(const graph& network, const host_share& share) {
  constexpr std::size_t never = SIZE_MAX;
  occasion_table table;
  std::vector<std::size_t> occasions(network.size(), never);
  for (const node_id output : network.outputs) occasions[output] = every_occasion;
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    if (occasions[id] == never) continue;
    std::vector<std::size_t> of_inputs(current.inputs.size(), occasions[id]);
    if (current.is<branch>() && share.is_steered(id)) {
      of_inputs[0] = table.add_side(occasions[id]);
      of_inputs[1] = table.add_side(occasions[id], of_inputs[0]);
    } else if (current.is<loop>()) {
      const std::size_t body = table.add_side(occasions[id]);
      for (std::size_t next = 3; next < of_inputs.size(); next += 2) of_inputs[next] = body;
    }
    for (std::size_t place = 0; place < of_inputs.size(); ++place) {
      std::size_t& known = occasions[current.inputs[place]];
      const bool is_leaf = network[current.inputs[place]].operation() == nullptr;
      known = known == never || is_leaf ? of_inputs[place] : table.either(known, of_inputs[place]);
    }
  }
  return occasions;
}

}  // namespace clinfer::passes
