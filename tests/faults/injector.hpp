// Makes a driver's calls fail on request, and counts its objects. Calls that destroy never fail.
#pragma once

#include <string>
#include <string_view>

namespace clinfer::faults {

// Lets so many calls pass and fails the next; if the fault lasts, all later ones too.
void fail_after(int calls, bool lasts);
// Ends the fault, and gives the name of the first call that failed, if any did.
std::string disarm();
// Those that were made or retained, less those that were released.
long live_objects();

// For the wrappers of each API:
bool must_fail(std::string_view call);
void count_objects(long change);

// This library's file, which is also a layer for OpenCL's loader.
std::string library_path();

}  // namespace clinfer::faults
