// A bar on standard error, if that is a terminal.
#pragma once

#include <cstddef>
#include <string_view>

namespace clinfer::cli {

bool shows_progress();
// Replaces the bar before it. `share` is from 0 to 1.
void show_progress(std::string_view text, double share);
// With the counts after the text. It goes away when all are done.
void show_progress(std::string_view text, std::size_t done, std::size_t total);
void clear_progress();

}  // namespace clinfer::cli
