#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "core/errors.hpp"

namespace clinfer {

// What a model uses and clinfer lacks, each thing once.
class refusal_list {
 public:
  void add(const std::string& what, const std::string& place) {
    if (uses_.size() < most_listed || uses_.contains(what)) {
      ++uses_.try_emplace(what, place).first->second.count;
    } else {
      ++unlisted_;
    }
  }

  // Without their places, on one line.
  std::string summary() const {
    std::string text;
    for (const auto& [what, use] : uses_) text += (text.empty() ? "" : "; ") + what;
    return text;
  }

  void throw_if_any() const {
    if (uses_.empty()) return;
    std::string message = "the model uses what clinfer does not support:";
    for (const auto& [what, use] : uses_) {
      const std::string others = use.count > 1 ? fmt::format(" and {} more", use.count - 1) : "";
      message += fmt::format("\n  {} ({}{})", what, use.first_place, others);
    }
    if (unlisted_ > 0) message += fmt::format("\n  and {} uses of yet other things", unlisted_);
    throw unsupported(message);
  }

 private:
  static constexpr std::size_t most_listed = 256;

  struct uses {
    explicit uses(const std::string& place) : first_place(fmt::format("{:.500}", place)) {}
    std::string first_place;
    std::size_t count = 0;
  };
  std::map<std::string, uses> uses_;
  std::size_t unlisted_ = 0;
};

}  // namespace clinfer
