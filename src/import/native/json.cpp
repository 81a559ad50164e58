#include "import/native/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "import/elements.hpp"
#include "import/tally.hpp"

namespace clinfer::native {
namespace {

// Where the string or comment that starts at `start` has its last character; `start` if none starts there.
std::size_t end_of_literal(std::string_view text, std::size_t start) {
  const std::string_view rest = text.substr(start);
  if (rest.starts_with("//")) return std::min(text.find_first_of("\r\n", start), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", start + 2), text.size()) + 1;
  if (!rest.starts_with('"')) return start;
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at;
}

// The parser's tree takes many times the memory of its text.
void check_json_limits(std::string_view text) {
  tally().add_document(text, json_marks);
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); at = end_of_literal(text, at) + 1) {
    if (text[at] == '[' || text[at] == '{') check_nesting(++depth);
    if (text[at] == ']' || text[at] == '}') --depth;
  }
}

// Without the "[json.exception.parse_error.101] " in front.
std::string_view cause_of(const json::exception& failure) {
  const std::string_view text = failure.what();
  return text.substr(text.find("] ") + 2);
}

void expect(bool holds, std::string_view kind, const json& found) {
  if (!holds) fail("expected {}, but found {}", kind, found.is_number() ? found.dump() : found.type_name());
}

std::vector<std::string> split_names(std::string_view names) {
  std::vector<std::string> parts;
  while (!names.empty()) {
    parts.emplace_back(names.substr(0, names.find(", ")));
    names.remove_prefix(std::min(parts.back().size() + 2, names.size()));
  }
  return parts;
}

std::size_t place_of(const std::string& name, const std::vector<std::string>& known) {
  const auto found = std::ranges::find(known, name);
  require<unsupported>(found != known.end(), "\"{}\" is unknown to this release of clinfer, which has {}",
                       name, fmt::join(known, ", "));
  return static_cast<std::size_t>(found - known.begin());
}

template <class Integer>
Integer read_integer(const json& value) {
  const bool fits = value.is_number_unsigned()
                        ? std::in_range<Integer>(value.get<std::uint64_t>())
                        : value.is_number_integer() && std::in_range<Integer>(value.get<std::int64_t>());
  expect(fits, "an integer in range", value);
  return value.get<Integer>();
}

// JSON has no numbers for these, or does not tell them from others.
using real_limits = std::numeric_limits<double>;
constexpr auto special_reals =
    std::to_array<std::pair<std::string_view, double>>({{"inf", real_limits::infinity()},
                                                        {"-inf", -real_limits::infinity()},
                                                        {"nan", real_limits::quiet_NaN()},
                                                        {"-nan", -real_limits::quiet_NaN()},
                                                        {"-0", -0.0}});

}  // namespace

json parse_json(std::string_view text) try {
  check_json_limits(text);
  return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
} catch (const json::exception& failure) {
  fail("{}", cause_of(failure));
}

std::string print_json(const json& value, int indent) try {
  return value.dump(indent);
} catch (const json::exception& failure) {
  fail("a name or other text is not UTF-8: {}", cause_of(failure));
}

const json::array_t& as_array(const json& value) {
  expect(value.is_array(), "a list", value);
  return value.get_ref<const json::array_t&>();
}

const json::object_t& as_object(const json& value) {
  expect(value.is_object(), "an object", value);
  return value.get_ref<const json::object_t&>();
}

const json& member_of(const json& object, const std::string& name) {
  require(as_object(object).contains(name), "\"{}\" is missing", name);
  return object[name];
}

json codec<bool>::write(const bool& value) {
  return value;
}

bool codec<bool>::read(const json& value) {
  expect(value.is_boolean(), "true or false", value);
  return value.get<bool>();
}

json codec<int>::write(const int& value) {
  return value;
}

int codec<int>::read(const json& value) {
  return read_integer<int>(value);
}

json codec<std::int64_t>::write(const std::int64_t& value) {
  return value;
}

std::int64_t codec<std::int64_t>::read(const json& value) {
  return read_integer<std::int64_t>(value);
}

json codec<std::uint64_t>::write(const std::uint64_t& value) {
  return value;
}

std::uint64_t codec<std::uint64_t>::read(const json& value) {
  return read_integer<std::uint64_t>(value);
}

json codec<double>::write(const double& value) {
  for (const auto& [name, special] : special_reals) {
    if (std::fpclassify(value) == std::fpclassify(special) && std::signbit(value) == std::signbit(special)) {
      return name;
    }
  }
  return value;
}

double codec<double>::read(const json& value) {
  for (const auto& [name, special] : special_reals) {
    if (value.is_string() && value.get_ref<const std::string&>() == name) return special;
  }
  expect(value.is_number(), "a number", value);
  return value.get<double>();
}

json codec<float>::write(const float& value) {
  return encode<double>(value);
}

float codec<float>::read(const json& value) {
  const auto wide = decode<double>(value);
  expect(!std::isfinite(wide) || std::abs(wide) <= std::numeric_limits<float>::max(),
         "a number that f32 holds", value);
  return static_cast<float>(wide);
}

json codec<std::string>::write(const std::string& value) {
  return value;
}

std::string codec<std::string>::read(const json& value) {
  expect(value.is_string(), "text", value);
  return value.get<std::string>();
}

json codec<data_types>::write(const data_types& value) {
  return data_type_traits::name(value);
}

data_types codec<data_types>::read(const json& value) {
  const auto name = decode<std::string>(value);
  const auto* found = std::ranges::find(detail::all_types, name, &detail::type_facts::name);
  require<unsupported>(found != detail::all_types.end(), "\"{}\" is unknown to this release of clinfer",
                       name);
  return found->type;
}

json codec<tensor>::write(const tensor& value) {
  return encode(value.sizes());
}

tensor codec<tensor>::read(const json& value) {
  return stored_shape(decode<std::vector<std::int64_t>>(value));
}

json codec<format>::write(const format& value) {
  return value.name();
}

format codec<format>::read(const json& value) {
  const std::vector<format> all = format::all();
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &format::name);
  return all[place_of(decode<std::string>(value), names)];
}

json codec<padding>::write(const padding& value) {
  return {{"lower", encode(value.lower_size())},
          {"upper", encode(value.upper_size())},
          {"filling_value", encode(value.filling_value())}};
}

padding codec<padding>::read(const json& value) {
  return {decode<tensor>(value, "lower"), decode<tensor>(value, "upper"),
          decode<float>(value, "filling_value")};
}

json record::write(const record& defaults) const {
  const std::vector<std::string> names = split_names(names_);
  json object = json::object();
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    const field& each = fields_[index];
    json value = each.write(each.address);
    if (value != each.write(defaults.fields_[index].address)) object[names[index]] = std::move(value);
  }
  return object;
}

void record::read(const json& object) const {
  const std::vector<std::string> names = split_names(names_);
  for (const auto& [name, value] : as_object(object)) {
    const field& each = fields_[place_of(name, names)];
    each.read(each.address, object, name);
  }
}

json enumeration::write(int number) const {
  const auto found = std::ranges::find(numbers_, number);
  require(found != numbers_.end(), "{} is the number of none of: {}", number, names_);
  return split_names(names_)[static_cast<std::size_t>(found - numbers_.begin())];
}

int enumeration::read(const json& name) const {
  return numbers_[place_of(decode<std::string>(name), split_names(names_))];
}

}  // namespace clinfer::native
