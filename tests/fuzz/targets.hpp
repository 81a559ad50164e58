// One target for each reader. The fuzzer and the test that replays its inputs share them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clinfer::test::fuzz {

enum class outcome : std::uint8_t {
  accepted,
  refused,
  too_costly,  // It loaded, and may be sound, but compiling it takes more than a fuzzer can spare.
};

// How an input is built, so that a mutation can keep it whole.
enum class syntax : std::uint8_t { bytes, text, protobuf, container };

struct target {
  std::string_view name;
  fuzz::syntax syntax;
  // It loads the input, and compiles a model as far as that needs no device.
  outcome (*read)(std::string_view input);
  // Inputs that it accepts.
  std::vector<std::string> (*seeds)();
};

std::span<const target> all_targets();
// Any exception that leaves it is a fault: a reader may only throw `invalid_input` and `unsupported`.
outcome run(const target& reader, std::string_view input);
// The inputs in found/ that once showed a fault, by their files' names.
std::map<std::string, std::string> found_inputs(const target& reader);

}  // namespace clinfer::test::fuzz
