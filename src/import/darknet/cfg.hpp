// The text of a .cfg file: sections of keys and values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace clinfer::darknet {

// The largest whole number that a key may hold, so that the product of two is far from overflow.
constexpr std::int64_t max_number = std::int64_t{1} << 24;

// It refers to the text. A value of the wrong form or out of range is `invalid_input`.
struct section {
  std::string_view name;
  std::size_t line = 0;
  std::map<std::string_view, std::string_view> values{};

  bool has(std::string_view key) const { return values.contains(key); }
  std::string_view word(std::string_view key, std::string_view fallback) const;
  // Without a fallback, the key is required.
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback, std::int64_t least = 1,
                       std::int64_t most = max_number) const;
  bool flag(std::string_view key) const { return integer(key, 0, -max_number) != 0; }
  double real(std::string_view key, double fallback) const;
  // Lists are empty if the key is missing.
  std::vector<std::int64_t> integers(std::string_view key) const;
  std::vector<double> reals(std::string_view key) const;
};

// The first section is [net], and at least one follows it.
std::vector<section> parse_cfg(std::string_view text);

}  // namespace clinfer::darknet
