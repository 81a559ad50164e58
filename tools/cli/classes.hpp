// Reading a classifier's output.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/memory.hpp"

namespace clinfer::cli {

struct prediction {
  std::size_t class_id;
  std::string label;
  double probability;
};

// One label a line, in UTF-8.
std::vector<std::string> read_labels(const std::filesystem::path& file);

// One label for each class, or none if there are none. `option` is the one that gave them.
std::vector<std::string> fit_labels(std::string_view option, std::vector<std::string> labels,
                                    std::size_t classes);

// For each item of the batch, the `count` likeliest classes, best first. `labels` may be empty.
std::vector<std::vector<prediction>> top_classes(const memory& scores, std::size_t count,
                                                 const std::vector<std::string>& labels);

}  // namespace clinfer::cli
