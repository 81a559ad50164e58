// Values to JSON and back. Reading is strict: a wrong type or range is `invalid_input`, and a name that this
// release does not know is `unsupported`.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clinfer/layout.hpp"
#include "core/errors.hpp"

namespace clinfer::native {

using json = nlohmann::json;

// What every value but the first comes after, so that they can be counted without parsing.
inline constexpr std::string_view json_marks = ",[{";

json parse_json(std::string_view text);
// On one line, unless `indent` is given.
std::string print_json(const json& value, int indent = -1);

// These give their argument, if it is of that kind.
const json::array_t& as_array(const json& value);
const json::object_t& as_object(const json& value);
const json& member_of(const json& object, const std::string& name);

// Each specialisation has `json write(const T&)` and `T read(const json&)`.
template <class T>
struct codec;

template <class T>
json encode(const T& value) {
  return codec<T>::write(value);
}

template <class T>
T decode(const json& value) {
  return codec<T>::read(value);
}

template <class T>
T decode(const json& object, const std::string& name) {
  const json& member = member_of(object, name);
  try {
    return decode<T>(member);
  } catch (const error&) {
    rethrow_in(fmt::format("\"{}\"", name));
  }
}

// Declares a codec whose functions are defined elsewhere.
#define CLINFER_CODEC(type)               \
  template <>                             \
  struct codec<type> {                    \
    static json write(const type& value); \
    static type read(const json& value);  \
  }

CLINFER_CODEC(bool);
CLINFER_CODEC(int);
CLINFER_CODEC(std::int64_t);
CLINFER_CODEC(std::uint64_t);
CLINFER_CODEC(float);
CLINFER_CODEC(double);
CLINFER_CODEC(std::string);
CLINFER_CODEC(data_types);
CLINFER_CODEC(tensor);
CLINFER_CODEC(format);
CLINFER_CODEC(padding);

template <class T>
struct codec<std::optional<T>> {
  static json write(const std::optional<T>& value) { return value ? encode(*value) : json(); }
  static std::optional<T> read(const json& value) {
    return value.is_null() ? std::nullopt : std::optional(decode<T>(value));
  }
};

template <class T>
struct codec<std::vector<T>> {
  static json write(const std::vector<T>& values) {
    json list = json::array();
    for (const T& each : values) list.push_back(encode(each));
    return list;
  }
  static std::vector<T> read(const json& list) {
    std::vector<T> values;
    for (const json& each : as_array(list)) values.push_back(decode<T>(each));
    return values;
  }
};

template <class T>
struct codec<std::map<std::string, T>> {
  static json write(const std::map<std::string, T>& values) {
    json object = json::object();
    for (const auto& [name, each] : values) object[name] = encode(each);
    return object;
  }
  static std::map<std::string, T> read(const json& object) {
    std::map<std::string, T> values;
    for (const auto& [name, each] : as_object(object)) values.emplace(name, decode<T>(object, name));
    return values;
  }
};

// The members of a struct. It is written as an object of those that differ from their defaults, so that a
// member added later leaves old files as they are.
class record {
 public:
  // `names` is as in "stride, pad".
  template <class... Members>
  explicit record(std::string_view names, Members&... members)
      : names_(names), fields_{field_of(members)...} {}

  json write(const record& defaults) const;
  void read(const json& object) const;

 private:
  struct field {
    void* address;
    json (*write)(const void*);
    void (*read)(void*, const json&, const std::string&);
  };

  template <class T>
  static field field_of(T& member) {
    return {&member, [](const void* from) { return encode(*static_cast<const T*>(from)); },
            [](void* to, const json& object, const std::string& name) {
              *static_cast<T*>(to) = decode<T>(object, name);
            }};
  }

  std::string_view names_;
  std::vector<field> fields_;
};

template <class T>
struct record_codec {
  static json write(T value) {
    T defaults{};
    return codec<T>::members(value).write(codec<T>::members(defaults));
  }
  static T read(const json& object) {
    T value{};
    codec<T>::members(value).read(object);
    return value;
  }
};

template <class T>
  requires std::is_empty_v<T>
struct codec<T> : record_codec<T> {
  static record members(T& /*value*/) { return record(""); }
};

// Lists all of a struct's members, in order. It stops compiling when the struct gains one.
#define CLINFER_RECORD(type, ...)                              \
  template <>                                                  \
  struct codec<type> : record_codec<type> {                    \
    static record members(std::type_identity_t<type>& whole) { \
      auto& [__VA_ARGS__] = whole;                             \
      return record(#__VA_ARGS__, __VA_ARGS__);                \
    }                                                          \
  }

// Enumerators are written by name.
class enumeration {
 public:
  template <class... Enumerators>
  explicit enumeration(std::string_view names, Enumerators... enumerators)
      : names_(names), numbers_{static_cast<int>(enumerators)...} {}

  json write(int number) const;
  int read(const json& name) const;

 private:
  std::string_view names_;
  std::vector<int> numbers_;
};

template <class T>
struct enumeration_codec {
  static json write(T value) { return codec<T>::enumerators().write(static_cast<int>(value)); }
  static T read(const json& name) { return static_cast<T>(codec<T>::enumerators().read(name)); }
};

#define CLINFER_ENUMERATION(type, ...)               \
  template <>                                        \
  struct codec<type> : enumeration_codec<type> {     \
    static enumeration enumerators() {               \
      using enum type;                               \
      return enumeration(#__VA_ARGS__, __VA_ARGS__); \
    }                                                \
  }

}  // namespace clinfer::native
