// Writing files so that neither a failure nor a crash leaves half of one.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace clinfer {

// Errors give the cause; the caller adds the file's name. A link is followed, and permissions are kept.
void replace_file(const std::filesystem::path& file, std::span<const std::string_view> pieces);

// The same with what `contents` returns. No other process updates the file while `contents` reads it.
void update_file(const std::filesystem::path& file, const std::function<std::string()>& contents);

}  // namespace clinfer
