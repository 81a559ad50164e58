// What PoCL needs of its surroundings. It builds every kernel in a folder, with a compiler inside the
// process, and aborts or hangs if either runs out of room.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "backends/opencl/api.hpp"

namespace clinfer::backend::opencl {

// If PoCL's usual folder is of no use, sets `$POCL_CACHE_DIR` to one in `cache`, which may be empty, or else
// among the temporary files. PoCL reads that as the drivers start, so only the first call does anything.
void give_pocl_a_folder(const std::filesystem::path& cache);

// Where it builds and unpacks kernels.
std::string pocl_folder();

bool is_pocl(cl_platform_id platform);

// What kernels are told about inline assembly. PoCL 5 and 6 crash on it in a kernel's own function, into
// which they inline every function that has vectors wider than the processor's. 4 is untried.
std::string_view pocl_assembly_option(const std::string& driver_version);

// Throws `device_error` with the cause and the remedy, unless PoCL could build a kernel in its folder now.
void require_pocl_folder();
// Throws `out_of_memory` unless its compiler could run now. `action` is as for `fail_for_host_memory`.
void require_pocl_memory(std::string_view action);

// Unless told to run only general code, PoCL compiles a kernel again at its first launch, and holds up all
// other launches meanwhile. This has it put that code into the binaries that it gives next. It changes the
// environment, so it is for a builder process.
void ask_pocl_for_launch_code(int group_size);

// A binary of PoCL's names the file that held its source, and with that the user's home folder. This
// overwrites the name.
void hide_pocl_folder(std::string& binary);

}  // namespace clinfer::backend::opencl
