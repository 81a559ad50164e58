#include "classes.hpp"

#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "support.hpp"

namespace clinfer::cli {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// A zero byte is valid UTF-8, but in a text file it is the mark of UTF-16.
bool is_utf8_text(std::string_view line) {
  return utf8::is_valid(line.begin(), line.end()) && line.find('\0') == std::string_view::npos;
}

// Scores are (classes) or (batch, classes), with any further axes of size 1.
std::size_t class_count(const tensor& shape) {
  if (shape.rank() == 0 || shape.count() == 0 ||
      std::count_if(shape.begin() + 1, shape.end(), [](std::int64_t size) { return size > 1; }) > 1) {
    reject("--top needs one score a class for each item, but the first output is {}", shape.to_string());
  }
  return static_cast<std::size_t>(shape.rank() == 1 ? shape[0] : shape.count() / shape[0]);
}

bool is_distribution(std::span<const double> scores) {
  constexpr double rounding_of_f16 = 2e-3;
  return std::ranges::min(scores) >= 0 &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < rounding_of_f16;
}

void apply_softmax(std::span<double> scores) {
  const double highest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - highest);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  if (std::isnan(total)) reject("--top cannot rank the first output: it holds NaN or infinity");
  for (double& score : scores) score /= total;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& file) try {
  const std::string contents = read_bytes(file);
  std::string_view text = contents;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> labels;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!is_utf8_text(line)) {
      reject("line {} is not UTF-8 text; if the file is UTF-16 or in a code page, save it again as UTF-8",
             labels.size() + 1);
    }
    labels.emplace_back(trimmed(line));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) reject("it holds no labels; expected a file with one a line");
  return labels;
} catch (const invalid_input& problem) {
  reject("{}: {}", file.string(), problem.what());
}

std::vector<std::string> fit_labels(std::string_view option, std::vector<std::string> labels,
                                    std::size_t classes) {
  // In a list of the right length a blank line is a class without a name.
  if (labels.empty() || labels.size() == classes) return labels;
  const std::size_t lines = labels.size();
  std::erase(labels, "");
  if (labels.size() == classes) return labels;
  const std::string blanks = lines == labels.size() ? "" : fmt::format(" on {} lines", lines);
  const std::string mismatch =
      fmt::format("{} has {} labels{}, but the model has {} classes", option, labels.size(), blanks, classes);
  if (labels.size() < classes) reject("{}", mismatch);
  // Spare lines at the start would shift every class, and nothing tells them from spare lines at the end.
  reject(R"({}; it runs from "{}" to "{}": remove any header, and keep one line for each class)", mismatch,
         labels.front(), labels.back());
}

std::vector<std::vector<prediction>> top_classes(const memory& scores, std::size_t count,
                                                 const std::vector<std::string>& labels) {
  const std::size_t classes = class_count(scores.get_layout().size);
  const std::vector<std::string> names = fit_labels("--labels", labels, classes);

  std::vector<double> numbers = to_numbers(scores);
  std::vector<std::span<double>> items;
  for (std::size_t start = 0; start < numbers.size(); start += classes)
    items.emplace_back(&numbers[start], classes);
  if (!std::ranges::all_of(items, is_distribution)) std::ranges::for_each(items, apply_softmax);

  std::vector<std::vector<prediction>> result;
  for (const std::span<double> item : items) {
    std::vector<std::size_t> ranking(classes);
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::stable_sort(ranking, std::greater{}, [&](std::size_t id) { return item[id]; });
    ranking.resize(std::min(count, classes));
    std::vector<prediction>& best = result.emplace_back();
    for (const std::size_t id : ranking) best.push_back({id, names.empty() ? "" : names[id], item[id]});
  }
  return result;
}

}  // namespace clinfer::cli
