// Messages, and numbers in and out of host memory.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clinfer/error.hpp"
#include "clinfer/memory.hpp"

namespace clinfer::cli {

template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw invalid_input(fmt::format(message, std::forward<Arguments>(arguments)...));
}

// Names come from untrusted files, so control characters never reach the terminal. False if writing failed.
bool print(std::FILE* stream, std::string_view text);
// One line on standard error.
void notify(std::string_view message);

// At most INT_MAX of them. Errors give the cause; the caller adds the file's name.
std::string read_bytes(const std::filesystem::path& file);
// Replaces the file whole or not at all.
void write_file(const std::filesystem::path& file, std::string_view bytes);
// In lower case.
std::string extension_of(const std::filesystem::path& file);

// Reads "1x3x224x224". Empty unless the text is such a list.
std::optional<std::vector<std::int64_t>> parse_sizes(std::string_view text);

// The first `limit` elements of row-major memory.
std::vector<double> to_numbers(const memory& values, std::size_t limit = SIZE_MAX);
// Host memory. Throws `invalid_input` if a number is beyond the type's range.
memory from_numbers(const layout& description, std::span<const double> numbers);
// The same from other floats, or from other integers.
memory converted(const memory& values, data_types type);

}  // namespace clinfer::cli
