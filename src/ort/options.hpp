// What a session asks of the provider.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "clinfer/data_types.hpp"
#include "clinfer/tuning.hpp"
#include "ort/api.hpp"

namespace clinfer::ort {

// ONNX Runtime's own settings for models with EPContext nodes.
struct context_options {
  bool is_written = false;
  bool is_embedded = false;
  std::filesystem::path model{};
  std::string name_prefix{};
};

// docs/onnxruntime.md describes these.
struct provider_options {
  std::string device{};
  std::optional<data_types> precision{};
  clinfer::tuning tuning{};
  std::string cache{};
  bool trusted = false;
  std::map<std::string, std::int64_t> sizes{};
  std::size_t min_nodes = 8;
  std::filesystem::path report{};

  bool may_fall_back = true;
  context_options context{};
};

// Throws `invalid_input` for an unknown option or a wrong value.
provider_options read_options(const OrtSessionOptions& session, std::string_view provider);

}  // namespace clinfer::ort
