// A keyed digest, which shows that this user has saved a file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "import/native/container.hpp"

namespace clinfer::native {

// Makes the user's key if there is none. Gives nothing if that fails, or if other users could know the key.
std::optional<std::string> seal_of(const named_arrays& arrays);

// Why `seal` does not vouch for the arrays, unless it does.
std::optional<std::string> doubt_about(std::string_view seal, const named_arrays& arrays);

}  // namespace clinfer::native
