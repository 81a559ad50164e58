// NumPy's .npz files, which are zip archives of .npy files. Errors give the cause; the caller adds the name.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "clinfer/memory.hpp"

namespace clinfer::cli {

bool is_archive(const std::filesystem::path& file);

// As NumPy calls them, without ".npy".
std::vector<std::string> arrays_in(const std::filesystem::path& file);
memory load_array(const std::filesystem::path& file, const std::string& name);

using named_arrays = std::vector<std::pair<std::string, memory>>;
// The bytes of a file as `numpy.savez` or `numpy.savez_compressed` writes it.
std::string pack_arrays(const named_arrays& arrays, bool compresses);

}  // namespace clinfer::cli
