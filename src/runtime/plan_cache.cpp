#include "runtime/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "runtime/segment.hpp"

namespace clinfer {

sized_plan plan_cache::any_for(const plan_key& key, bool allows_interim) {
  if (std::shared_ptr<const plan> found = find_for_one_key(key, allows_interim)) return {std::move(found)};
  if (std::optional<sized_plan> found = find_general(split_symbols(key))) return *std::move(found);
  return {make_and_keep(key, plan_kind::general, {allows_interim})};
}

sized_plan plan_cache::general_for(const plan_key& key) {
  if (std::optional<sized_plan> found = find_general(split_symbols(key))) return *std::move(found);
  if (auto found = find_for_one_key(key); found && found->kind == plan_kind::fixed) return {std::move(found)};
  return {make_and_keep(key, plan_kind::general, {})};
}

sized_plan plan_cache::specialised_for(const plan_key& key, const std::function<bool()>& goes_on) try {
  if (std::shared_ptr<const plan> found = find_for_one_key(key)) return {std::move(found)};
  // A specialised plan has the bits of the kernels that rank first.
  if (auto general = find_general(split_symbols(key)); general && general->source->has_fallbacks)
    return *std::move(general);
  return {make_and_keep(key, plan_kind::specialised, {.goes_on = goes_on})};
} catch (const unsupported&) {
  // A step may have no kernel for fixed sizes that keeps its bits. Any other cause holds for this plan too.
  return general_for(key);
}

std::vector<std::shared_ptr<const plan>> plan_cache::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const plan>> plans;
  for (const std::list<entry>* entries : {&general_, &for_one_key_})
    std::ranges::transform(*entries, std::back_inserter(plans), &entry::kept);
  return plans;
}

std::shared_ptr<const plan> plan_cache::make_and_keep(const plan_key& key, plan_kind wanted,
                                                      plan_urgency urgency) {
  urgency.replaces_interim = find_for_one_key(key, true) != nullptr;
  std::shared_ptr<const plan> made = make_plan(owner_, key, wanted, urgency);
  // Another thread may have been quicker.
  if (auto other = made->is_interim ? find_for_one_key(key, true) : nullptr) return other;
  keep(made->kind == plan_kind::general ? split_symbols(key).pattern : key, made);
  return made;
}

std::shared_ptr<const plan> plan_cache::find_for_one_key(const plan_key& key, bool allows_interim) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(for_one_key_, key, &entry::key);
  if (found == for_one_key_.end() || (found->kept->is_interim && !allows_interim)) return nullptr;
  for_one_key_.splice(for_one_key_.begin(), for_one_key_, found);
  return found->kept;
}

std::optional<sized_plan> plan_cache::find_general(const symbolic_key& key) {
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<const plan>> alike;
  for (const entry& each : general_) {
    if (each.key == key.pattern) alike.push_back(each.kept);
  }
  lock.unlock();
  for (const std::shared_ptr<const plan>& candidate : alike) {
    std::optional<size_values> sizes = sizes_for(owner_.program, *candidate, key.symbols);
    if (!sizes) continue;
    lock.lock();
    if (const auto found = std::ranges::find(general_, candidate, &entry::kept); found != general_.end())
      general_.splice(general_.begin(), general_, found);
    return sized_plan{candidate, std::make_shared<const size_values>(*std::move(sizes))};
  }
  return std::nullopt;
}

void plan_cache::keep(plan_key key, const std::shared_ptr<const plan>& made) {
  const bool is_general = made->kind == plan_kind::general;
  std::list<entry> dropped;  // To unload a kernel may wait for the device, so it happens outside the lock.
  const std::scoped_lock lock(mutex_);
  std::list<entry>& entries = is_general ? general_ : for_one_key_;
  if (const auto replaced = std::ranges::find(entries, key, &entry::key);
      !is_general && replaced != entries.end())
    dropped.splice(dropped.begin(), entries, replaced);
  entries.push_front({std::move(key), made});
  if (entries.size() > (is_general ? most_general_plans : most_plans_for_one_key))
    dropped.splice(dropped.begin(), entries, std::prev(entries.end()));
  if (!is_general) ++version_;
}

}  // namespace clinfer
