#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "core/errors.hpp"

namespace clinfer {

// What a model uses and clinfer lacks, each thing once.
class refusal_list {
 public:
  void add(const std::string& what, const std::string& place) {
    ++uses_.try_emplace(what, place).first->second.count;
  }

  void throw_if_any() const {
    if (uses_.empty()) return;
    std::string message = "the model uses what clinfer does not support:";
    for (const auto& [what, use] : uses_) {
      const std::string others = use.count > 1 ? fmt::format(" and {} more", use.count - 1) : "";
      message += fmt::format("\n  {} ({}{})", what, use.first_place, others);
    }
    throw unsupported(message);
  }

 private:
  struct uses {
    explicit uses(std::string place) : first_place(std::move(place)) {}
    std::string first_place;
    std::size_t count = 0;
  };
  std::map<std::string, uses> uses_;
};

}  // namespace clinfer
