#include "import/native/container.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/checked.hpp"
#include "import/files.hpp"
#include "import/native/json.hpp"

namespace clinfer::native {
namespace {

constexpr std::string_view model_file_version = "1";
constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::size_t checksum_bytes = sizeof(XXH128_canonical_t);

// safetensors' names.
std::string stored_name(const detail::type_facts& type) {
  return type.kind == 'b' ? "BOOL" : upper_case(std::string(type.name));
}

json entry_for(const value_type& description, std::size_t start, std::size_t end) {
  return {{"dtype", stored_name(detail::facts_of(description.type))},
          {"shape", encode(tensor(description.shape))},
          {"data_offsets", {start, end}}};
}

std::pair<std::uint64_t, std::uint64_t> offsets_in(const json& entry) {
  const auto offsets = decode<std::vector<std::uint64_t>>(entry, "data_offsets");
  require(offsets.size() == 2 && offsets[0] <= offsets[1], "\"data_offsets\" is no start and end");
  return {offsets[0], offsets[1]};
}

array array_in(const json& entry, std::string_view data) {
  const auto name = decode<std::string>(entry, "dtype");
  const auto* const type = std::ranges::find(detail::all_types, name, stored_name);
  require<unsupported>(type != detail::all_types.end(), "the type {} is unknown to this release of clinfer",
                       name);
  const value_type description{type->type, decode<tensor>(entry, "shape")};
  const auto [start, end] = offsets_in(entry);
  require(end <= data.size(), "it ends outside the file");
  require(end - start == checked_bytes(description.type, description.shape.count()),
          "{} bytes are not those of {} {}", end - start, description.type, description.shape);
  return {description, data.substr(start, end - start)};
}

// The header's text, and the data after it.
std::pair<std::string_view, std::string_view> split_at_header(std::string_view file) {
  std::uint64_t length = 0;
  if (file.size() > length_bytes) std::memcpy(&length, file.data(), length_bytes);
  if (length == 0 || length > UINT32_MAX || file[length_bytes] != '{') {
    reject_foreign(file, "a clinfer model");
    fail("the file is no clinfer model, or its start is damaged");
  }
  file.remove_prefix(length_bytes);
  require(length <= file.size(), "the file is cut short or damaged: it ends inside its header");
  return {file.substr(0, length), file.substr(length)};
}

json parse_header(std::string_view text) try { return parse_json(text); } catch (const error&) {
  rethrow_in("the file is damaged: its header");
}

// The checksum comes before the version, since damage can look like a later one.
void check_container(std::string_view file, const json& header, std::size_t data_bytes) {
  require(
      header.contains("/__metadata__/format"_json_pointer) && header["__metadata__"]["format"] == "clinfer",
      "the file is safetensors, but no clinfer model: it has no graph");
  const std::uint64_t listed = offsets_in(member_of(header, "checksum")).second;
  require(data_bytes >= listed, "the file is cut short or damaged: its header lists {} bytes more",
          listed - data_bytes);
  require(data_bytes >= checksum_bytes &&
              file.ends_with(checksum_of(std::array{file.substr(0, file.size() - checksum_bytes)})),
          "the file is damaged: its checksum is wrong");
  const auto version = decode<std::string>(header["__metadata__"], "version");
  require<unsupported>(version == model_file_version,
                       "the file has format version {}, and this release of clinfer reads up to {}", version,
                       model_file_version);
}

}  // namespace

array array_of(std::string_view bytes) {
  return {{data_types::u8, {std::ssize(bytes)}}, bytes};
}

container::container(named_arrays arrays) {
  // safetensors allows no gaps, so only this order aligns every array.
  std::ranges::stable_sort(arrays, std::greater{}, [](const auto& each) {
    return data_type_traits::size_of(each.second.description.type);
  });
  json header = {{"__metadata__", {{"format", "clinfer"}, {"version", model_file_version}}}};
  std::size_t end = 0;
  for (const auto& [name, each] : arrays) {
    header[name] = entry_for(each.description, end, end + each.bytes.size());
    end += each.bytes.size();
    contents_.push_back(each.bytes);
  }
  header["checksum"] = entry_for({data_types::u8, {checksum_bytes}}, end, end + checksum_bytes);

  std::string text = print_json(header);
  while (text.size() % length_bytes != 0) text += ' ';
  const std::uint64_t length = text.size();
  header_ = std::string(reinterpret_cast<const char*>(&length), length_bytes) + text;
  checksum_ = checksum_of(pieces());
}

std::vector<std::string_view> container::pieces() const {
  std::vector<std::string_view> all{header_};
  all.insert(all.end(), contents_.begin(), contents_.end());
  all.emplace_back(checksum_);
  return all;
}

std::map<std::string, array> open_container(std::string_view file) {
  const auto [text, data] = split_at_header(file);
  const json header = parse_header(text);
  check_container(file, header, data.size());

  std::map<std::string, array> arrays;
  std::size_t total = 0;
  for (const auto& [name, entry] : as_object(header)) {
    if (name == "__metadata__") continue;
    try {
      total += (arrays[name] = array_in(entry, data)).bytes.size();
    } catch (const error&) {
      rethrow_in(fmt::format("the array \"{}\"", name));
    }
  }
  // Arrays that overlap could ask for any amount of memory.
  require(total == data.size(), "the arrays have {} bytes, but the file has {} for them", total, data.size());
  return arrays;
}

std::string checksum_of(std::span<const std::string_view> pieces) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const std::string_view piece : pieces) XXH3_128bits_update(&state, piece.data(), piece.size());
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(&state));
  return {std::begin(digest.digest), std::end(digest.digest)};
}

}  // namespace clinfer::native
