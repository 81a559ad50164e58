#include "tune/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace clinfer::tuner {
namespace {

// A smaller gain is not worth a kernel that other shapes do not share.
constexpr double least_gain = 0.015;
// Of a thousand candidates that gain nothing, about one passes this.
constexpr double standard_errors = 3;

// Of the median of normal values, from their median absolute deviation, which ignores a run that was
// disturbed.
double standard_error(std::vector<double> values) {
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return 1.858 * median(values) / std::sqrt(static_cast<double>(values.size()));
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

comparison race(const std::function<double()>& incumbent, const std::function<double()>& challenger,
                bool is_thorough) {
  constexpr double resolution = 1e-3;  // A device's clock may give 0.
  std::vector<double> times;
  std::vector<double> log_ratios;
  const auto run_pairs = [&](std::size_t total) {
    while (times.size() < total) {
      const bool challenger_starts = times.size() % 2 == 1;
      const double early = challenger_starts ? challenger() : 0;
      times.push_back(std::max(incumbent(), resolution));
      log_ratios.push_back(
          std::log(std::max(challenger_starts ? early : challenger(), resolution) / times.back()));
    }
  };

  comparison found;
  for (const std::size_t pairs : {4, 12, 24, 48}) {
    run_pairs(pairs);
    const double change = median(log_ratios);
    const double noise = standard_errors * standard_error(log_ratios);
    const bool is_sure = pairs >= 12;  // The noise of fewer is not known well enough.
    found = {median(times), std::exp(change), is_sure && change + noise < -least_gain,
             is_sure && change - noise > least_gain};
    // More runs narrow the noise, but leave the median about where it is.
    const bool has_no_prospect = change > (is_sure ? -least_gain - noise / 4 : 0);
    if (!is_thorough && (found.is_faster || has_no_prospect)) break;
  }
  return found;
}

}  // namespace clinfer::tuner
