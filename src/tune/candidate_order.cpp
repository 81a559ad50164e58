#include "tune/candidate_order.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>

namespace clinfer::tuner {
namespace {

// Another core or loader is another kernel altogether.
constexpr double unrelated = 16;

// Values are words, or numbers as in "4" and "128x64", which lie as far apart as they differ in octaves.
double distance_between(std::string_view left, std::string_view right) {
  const auto take_number = [](std::string_view& text) {
    int number = 0;
    const auto length = static_cast<std::size_t>(
        std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
    text.remove_prefix(std::min(length + 1, text.size()));
    return number;
  };
  double distance = 0;
  while (left != right) {
    const double first = take_number(left);
    const double second = take_number(right);
    if (first <= 0 || second <= 0) return unrelated;
    distance += std::abs(std::log2(first / second));
  }
  return distance;
}

double distance_between(const kernel_options& left, const kernel_options& right) {
  if (!std::ranges::equal(left, right, {}, &kernel_options::value_type::first,
                          &kernel_options::value_type::first)) {
    return 2 * unrelated;
  }
  double distance = 0;
  for (const auto& [name, value] : left) distance += distance_between(value, right.at(name));
  return distance;
}

}  // namespace

candidate_order::candidate_order(const std::vector<kernel_options>& ranked) {
  for (const kernel_options& options : ranked) entries_.push_back({options});
}

void candidate_order::note(const kernel_options& tried, std::optional<double> microseconds) {
  const auto found = std::ranges::find(entries_, tried, &entry::options);
  if (found == entries_.end()) return;
  found->is_taken = true;
  if (!microseconds) return;
  fastest_microseconds_ = std::min(fastest_microseconds_, *microseconds);
  for (entry& each : entries_) {
    const double distance = distance_between(each.options, tried);
    if (distance > each.distance ||
        (distance == each.distance && *microseconds > each.neighbours_microseconds))
      continue;
    each.distance = distance;
    each.neighbours_microseconds = *microseconds;
  }
}

kernel_options candidate_order::take(const kernel_options& fastest) {
  const std::size_t turn = taken();
  const auto cost_of = [&](const entry& candidate) {
    if (turn % 6 == 0) return -candidate.distance;
    return turn % 3 == 1 ? 0 : distance_between(candidate.options, fastest);
  };
  const bool is_choosy = has_prospects();
  entry* chosen = nullptr;
  double least = 0;
  for (entry& each : entries_) {
    if (each.is_taken || (is_choosy && !is_prospect(each))) continue;
    // Among equals the cost model decides.
    if (const double cost = cost_of(each); chosen == nullptr || cost < least) {
      chosen = &each;
      least = cost;
    }
  }
  chosen->is_taken = true;
  return chosen->options;
}

std::size_t candidate_order::taken() const {
  return static_cast<std::size_t>(std::ranges::count(entries_, true, &entry::is_taken));
}

bool candidate_order::has_prospects() const {
  return std::ranges::any_of(entries_,
                             [&](const entry& each) { return !each.is_taken && is_prospect(each); });
}

bool candidate_order::is_prospect(const entry& candidate) const {
  return candidate.neighbours_microseconds <= 2 * fastest_microseconds_;
}

}  // namespace clinfer::tuner
