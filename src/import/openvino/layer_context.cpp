#include "import/openvino/layer_context.hpp"

#include <algorithm>
#include <array>

namespace clinfer::openvino {
namespace {

// Lists of axes and bounds are converted at once; anything longer is left to the compiler.
constexpr std::int64_t longest_list = 64;

// With the names that ONNX has for them.
constexpr auto narrow_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"i4", "int4"},
    {"u4", "uint4"},
    {"f8e4m3", "float8e4m3fn"},
    {"f8e5m2", "float8e5m2"},
    {"f8e8m0", "float8e8m0"},
    {"f4e2m1", "float4e2m1"},
});

model_type find_type(std::string_view name) {
  for (const detail::type_facts& row : detail::all_types) {
    if (equal_ignoring_case(row.name, name)) return row.type;
  }
  for (const auto& [own_name, common_name] : narrow_names) {
    if (equal_ignoring_case(own_name, name)) return *find_narrow_type(common_name);
  }
  fail<unsupported>("the type {}", name);
}

}  // namespace

layer_context::layer_context(draft& graph, const layer& written, std::int64_t opset,
                             std::vector<std::optional<value>> inputs, std::vector<bool> are_constant,
                             body_translator translate_body)
    : translator_context(
          graph, written.name,
          {written.type, opset, std::move(inputs), names_of(written.attributes), written.outputs.size()}),
      layer_(written),
      are_constant_(std::move(are_constant)),
      translate_body_(std::move(translate_body)) {}

value layer_context::list_input(std::size_t index) {
  const value given = input(index);
  const auto values = known(given);
  if (values && values->count() <= longest_list) return constant(values->integers());
  return convert(add(reshape{{-1}}, {given}), data_types::i64);
}

integers layer_context::constant_list(std::size_t index, std::string_view what) {
  const host_tensor values = constant_input(index, what);
  require(values.count() <= longest_list, "input {} ({}) has {} elements; expected at most {}", index + 1,
          what, values.count(), longest_list);
  return values.integers();
}

double layer_context::constant_number(std::size_t index, std::string_view what) {
  const host_tensor values = constant_input(index, what);
  require(values.count() == 1, "input {} ({}) is {}; expected one element", index + 1, what, values.shape());
  return values.real(0);
}

std::int64_t layer_context::constant_integer(std::size_t index, std::string_view what) {
  return host_tensor::scalar(data_types::i64, constant_number(index, what)).integer(0);
}

bool layer_context::is_constant(std::size_t index) {
  input(index);
  return are_constant_[index];
}

const integers& layer_context::declared_shape(std::size_t index) {
  input(index);
  return layer_.inputs[index].dimensions;
}

std::optional<std::string_view> layer_context::text(std::string_view name) {
  const std::optional<std::size_t> place = read_attribute(name);
  return place ? std::optional(trimmed(layer_.attributes[*place].text)) : std::nullopt;
}

std::string_view layer_context::required(std::string_view name) {
  const auto found = text(name);
  if (!found) fail("the attribute {} is missing", name);
  return *found;
}

std::int64_t layer_context::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  return fallback && !text(name) ? *fallback : parse_integer(required(name), name);
}

double layer_context::number(std::string_view name, std::optional<double> fallback) {
  return fallback && !text(name) ? *fallback : parse_real(required(name), name);
}

float layer_context::real(std::string_view name, std::optional<double> fallback) {
  return static_cast<float>(number(name, fallback));
}

bool layer_context::flag(std::string_view name, bool fallback) {
  const auto given = text(name);
  if (!given) return fallback;
  if (*given == "1" || equal_ignoring_case(*given, "true")) return true;
  require(*given == "0" || equal_ignoring_case(*given, "false"), "{} is \"{}\"; expected true or false", name,
          *given);
  return false;
}

integers layer_context::list(std::string_view name) {
  integers numbers;
  for (const std::string_view entry : split_list(text(name).value_or(""))) {
    numbers.push_back(parse_integer(entry, name));
  }
  return numbers;
}

std::vector<float> layer_context::reals(std::string_view name) {
  std::vector<float> numbers;
  for (const std::string_view entry : split_list(text(name).value_or(""))) {
    numbers.push_back(static_cast<float>(parse_real(entry, name)));
  }
  return numbers;
}

void layer_context::allow(std::string_view name, std::initializer_list<std::string_view> texts) {
  const auto given = text(name);
  if (!given) return;
  const auto matches = [&](std::string_view each) { return equal_ignoring_case(each, *given); };
  if (std::ranges::none_of(texts, matches)) refuse(fmt::format("{} = {}", name, *given));
}

void layer_context::allow_zeros(std::string_view name) {
  const integers numbers = list(name);
  if (std::ranges::count(numbers, 0) != std::ssize(numbers)) {
    refuse(fmt::format("{} = {}", name, required(name)));
  }
}

void layer_context::allow_flag(std::string_view name, bool wanted, bool fallback) {
  if (flag(name, fallback) != wanted) refuse(fmt::format("{} = {}", name, !wanted));
}

model_type layer_context::storage(std::string_view name) {
  return find_type(required(name));
}

data_types layer_context::type(std::string_view name, std::optional<data_types> fallback) {
  if (fallback && !text(name)) return *fallback;
  const model_type found = storage(name);
  require<unsupported>(found.narrow == nullptr, "the type {}", required(name));
  return found.held_as;
}

const body& layer_context::body_called(std::string_view name) const {
  const auto found = std::ranges::find(layer_.bodies, name, &body::name);
  require(found != layer_.bodies.end(), "it has no {}", name);
  return *found;
}

layer_context::outcome layer_context::finish() && {
  if (unread_input()) refuse(fmt::format("{} inputs", input_count()));
  refuse_unread_attributes();
  return take_outcome();
}

host_tensor layer_context::constant_input(std::size_t index, std::string_view what) {
  std::optional<host_tensor> values = known(input(index));
  if (!values) fail<unsupported>("a computed input for {}", what);
  return *std::move(values);
}

}  // namespace clinfer::openvino
