// Running out of the host's memory, which is `out_of_memory` as it is on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace clinfer {

// Whether the host would grant so many more bytes now.
bool host_has_room(std::size_t bytes);

// What further processes could take before the machine or its container runs out.
std::uint64_t spare_host_bytes();

// `action` completes "the host has too little memory to".
[[noreturn]] void fail_for_host_memory(std::string_view action);

}  // namespace clinfer
