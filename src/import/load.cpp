#include "clinfer/load.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "core/errors.hpp"
#include "device/memory_state.hpp"
#include "import/files.hpp"
#include "import/npy.hpp"
#include "import/onnx/onnx.hpp"

namespace clinfer {
namespace {

std::string lower_case_extension(const std::filesystem::path& file) {
  std::string extension = file.extension().string();
  std::ranges::transform(extension, extension.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  return extension;
}

}  // namespace

topology load(const std::filesystem::path& model) try {
  const mapped_file file(model);
  const std::string extension = lower_case_extension(model);
  require(extension == ".onnx", "the extension \"{}\" names no kind of model; expected .onnx", extension);
  return onnx::read_model(file.bytes(), onnx::origin{model, file});
} catch (const error&) {
  rethrow_in(model.string());
}

topology load_onnx(std::span<const std::byte> bytes) {
  return onnx::read_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, std::nullopt);
}

memory load_tensor(const std::filesystem::path& file) try {
  const mapped_file contents(file);
  const std::string extension = lower_case_extension(file);
  if (extension == ".npy") return to_memory(npy::read(contents.bytes()));
  require(extension == ".pb", "the extension \"{}\" names no kind of tensor; expected .npy or .pb",
          extension);
  return to_memory(onnx::read_tensor({file, contents}));
} catch (const error&) {
  rethrow_in(file.string());
}

void save_tensor(const std::filesystem::path& file, const memory& values) {
  const host_tensor elements = to_host_tensor(values);
  std::ofstream stream(file, std::ios::binary);
  stream << npy::header_for(elements.description());
  stream.write(reinterpret_cast<const char*>(elements.bytes().data()), std::ssize(elements.bytes()));
  stream.close();
  if (!stream) fail("{}: cannot write the file: {}", file.string(), std::generic_category().message(errno));
}

}  // namespace clinfer
