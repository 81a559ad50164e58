// A folder of checksummed entries that one user's processes share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace clinfer {

// A 128-bit hash, as 32 hexadecimal digits. Moving a boundary between the parts changes it.
std::string digest_of(std::initializer_list<std::string_view> parts);

// Nothing here fails: an entry that is damaged or could not be written is a miss. Any thread may use it.
// Keys come from `digest_of`. Files that the cache did not write are left alone. Entries are code, so none
// is read that another user could have written.
class disk_cache {
 public:
  static constexpr std::uintmax_t default_capacity = std::uintmax_t{512} << 20U;

  // Beyond `capacity` bytes, the entries that were used least recently go. In a folder that others can write
  // to, it keeps to a private one of its own.
  explicit disk_cache(const std::filesystem::path& folder, std::uintmax_t capacity = default_capacity);

  // It may yet prove damaged.
  bool contains(const std::string& key) const;
  std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, std::string_view contents);

 private:
  std::filesystem::path path_of(const std::string& key) const;
  void account_for(std::uintmax_t written);

  std::filesystem::path folder_;
  std::uintmax_t capacity_;
  std::mutex mutex_;
  std::uintmax_t allowance_ = 0;  // What may be written before the folder is measured again.
};

}  // namespace clinfer
