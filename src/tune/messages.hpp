// What the tuner and its workers say to each other. Both are the same release, so it has no version.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/layout.hpp"
#include "tune/lab.hpp"

namespace clinfer::tuner {

// The first message. The saved model follows, and then the bytes of each input.
struct introduction {
  struct input {
    std::string id;
    data_types data_type = data_types::f32;
    clinfer::format format;
    tensor size;
    padding margins;
  };

  std::string device;
  std::string identity;  // As the kernel cache has it.
  bool use_cache = true;
  std::string cache_directory;
  std::vector<input> inputs;
};

// Each is a function of `bench`.
enum class action : std::uint8_t { survey, prepare, measure, compare_with_defaults };

struct request {
  action wanted = action::survey;
  trial tried{};
};

struct reply {
  std::optional<std::string> failure{};
  std::vector<problem> problems{};
  comparison times{};
};

// For the three above.
template <class Message>
std::string to_message(const Message& value);
template <class Message>
Message from_message(std::string_view text);

}  // namespace clinfer::tuner
