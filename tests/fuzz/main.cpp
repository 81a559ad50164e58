// libFuzzer's entry points. It leaves alone the arguments that start with two dashes:
//
//   --target=NAME         One of targets.cpp.
//   --write-seeds=FOLDER  Writes the inputs to start from, and does nothing else.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "fuzz/mutations.hpp"
#include "fuzz/seeds.hpp"
#include "fuzz/targets.hpp"

namespace clinfer::test::fuzz {
namespace {

const target* chosen = nullptr;

std::optional<std::string_view> option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return std::nullopt;
}

std::optional<std::string> converted_from_onnx(const std::string& model) try {
  return saved_form(load_onnx(std::as_bytes(std::span(model))));
} catch (const error&) {
  return std::nullopt;
}

std::vector<std::string> starting_inputs(const target& reader) {
  std::vector<std::string> inputs = reader.seeds();
  for (const auto& [name, input] : found_inputs(reader)) inputs.push_back(input);
  if (reader.name != "onnx" && reader.name != "saved") return inputs;
  for (const std::string& model : onnx_conformance_seeds()) {
    if (const auto input = reader.name == "onnx" ? model : converted_from_onnx(model))
      inputs.push_back(*input);
  }
  return inputs;
}

void start(std::span<char*> arguments) {
  const auto found =
      std::ranges::find(all_targets(), option(arguments, "--target=").value_or(""), &target::name);
  if (found == all_targets().end()) {
    fmt::print(stderr, "Give one of:\n");
    for (const target& each : all_targets()) fmt::print(stderr, "  --target={}\n", each.name);
    std::exit(2);
  }
  chosen = &*found;

  const std::optional<std::filesystem::path> folder = option(arguments, "--write-seeds=");
  if (!folder) return;
  std::filesystem::create_directories(*folder);
  std::size_t number = 0;
  for (const std::string& input : starting_inputs(*chosen)) {
    std::ofstream(*folder / std::to_string(number++), std::ios::binary) << input;
  }
  std::exit(0);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer declares them
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  start({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  run(*chosen, {data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  return mutated(chosen->syntax, {data, size}, seed).copy(data, room);
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)

}  // namespace clinfer::test::fuzz
