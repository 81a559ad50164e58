// A workaround for NVIDIA's OpenCL driver, whose compiler targets sm_90 and so refuses `wgmma`. Its program
// binaries are PTX text, which it loads for the sm_90a target too.
#pragma once

#include <string>

namespace clinfer::backend::opencl {

// Starts a line of inline PTX that only the sm_90a target accepts, and makes it a comment to the driver's
// compiler.
inline constexpr const char* sm90a_marker = "//sm_90a ";

// Uncovers the instructions that `sm90a_marker` hides, and changes the target to the one that has them.
// Text without markers is left as it is. Throws `device_error` if there are markers and the target is
// another.
std::string retarget_to_sm90a(std::string ptx);

}  // namespace clinfer::backend::opencl
