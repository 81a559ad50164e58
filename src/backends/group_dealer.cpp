#include "backends/group_dealer.hpp"

#include <algorithm>
#include <numeric>

#include "core/utility.hpp"

namespace clinfer::backend {

group_dealer::group_dealer(std::span<const std::int64_t> counts, int seats)
    : shares_(static_cast<std::size_t>(seats)), starts_(counts.size() + 1) {
  std::partial_sum(counts.begin(), counts.end(), starts_.begin() + 1);
}

std::size_t group_dealer::current_launch() const {
  return static_cast<std::size_t>(std::ranges::upper_bound(starts_, done_.groups.load()) - starts_.begin()) -
         1;
}

group_dealer::range group_dealer::take(std::size_t launch, int share) {
  const std::int64_t start = starts_[launch];
  const std::int64_t count = starts_[launch + 1] - start;
  const std::int64_t end = divide_up(count * (share + 1), std::int64_t{seats()});
  std::atomic<std::int64_t>& dealt = shares_[static_cast<std::size_t>(share)].groups;
  for (std::int64_t seen = dealt;;) {
    const std::int64_t first = std::max(seen - start, divide_up(count * share, std::int64_t{seats()}));
    if (first >= end) return {};
    // The parts shrink, so that the threads end together.
    const range part{first, first + divide_up(end - first, std::int64_t{2})};
    if (dealt.compare_exchange_weak(seen, start + part.end)) return part;
  }
}

void group_dealer::count_as_done(std::size_t launch, std::int64_t groups) {
  const std::int64_t done = done_.groups += groups;
  if (done != starts_[launch + 1] || sleepers_ == 0) return;
  const std::scoped_lock lock(mutex_);
  launch_ended_.notify_all();
}

bool group_dealer::await(std::size_t launch, clock::time_point deadline) {
  const auto has_ended = [&] { return done_.groups >= starts_[launch + 1]; };
  // To sleep and wake takes longer than most launches' last groups.
  const clock::time_point patience = clock::now() + std::chrono::microseconds(100);
  while (clock::now() < patience) {
    if (has_ended()) return true;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  const bool is_in_time = launch_ended_.wait_until(lock, deadline, has_ended);
  --sleepers_;
  return is_in_time;
}

}  // namespace clinfer::backend
