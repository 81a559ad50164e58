// What an IR file's XML says, with its edges resolved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/topology.hpp"

namespace clinfer::openvino {

struct source {
  static constexpr std::size_t none = std::numeric_limits<std::size_t>::max();
  std::size_t layer = none;
  std::size_t output = 0;
};

struct port {
  std::vector<std::int64_t> dimensions;  // Negative if dynamic. None for a scalar, or for an unknown rank.
  std::string name;                      // Of its tensor, if that has any.
  std::vector<std::string> names{};      // All that it has.
  source from{};                         // For an input.
};

struct attribute {
  std::string name;
  std::string text;
};

// Connects an input or an output of a layer with a Parameter or a Result of its body.
struct port_link {
  std::int64_t outer;  // A place among the inputs or the outputs. Negative for none.
  std::size_t inner;   // Among the body's layers.
  std::string purpose;
  // With an axis, each iteration has a part of the tensor.
  std::optional<std::int64_t> axis;
  std::int64_t start;
  std::int64_t end;
  std::int64_t stride;
  std::int64_t part_size;
};

// A Result whose value a Parameter has in the next iteration.
struct back_edge {
  std::size_t from;
  std::size_t to;
};

struct layer;

struct body {
  std::string name;  // As in "then_body".
  std::vector<layer> layers;
  std::vector<port_link> inputs{};
  std::vector<port_link> outputs{};
  std::vector<back_edge> back_edges{};
};

struct layer {
  std::string name;
  std::string type;
  std::string version;
  std::vector<attribute> attributes{};
  std::vector<port> inputs{};
  std::vector<port> outputs{};
  std::vector<std::string> output_names{};  // What a Result calls the model's output, in newer files.
  std::vector<body> bodies{};

  bool is(std::string_view kind) const;
};

struct document {
  std::vector<layer> layers;
  bool has_preprocessing = false;
};

document parse_document(std::string_view xml);

// The ways in which values are written. Spaces around them do not count, and `what` names them in errors.
std::string_view trimmed(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);
std::vector<std::string_view> split_list(std::string_view text);
std::int64_t parse_integer(std::string_view text, std::string_view what);
double parse_real(std::string_view text, std::string_view what);
// A dynamic one is `?`, `-1` or a range such as `1..8`.
dimension parse_dimension(std::string_view text, std::string_view what);

}  // namespace clinfer::openvino
