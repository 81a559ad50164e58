#include "import/onnx/tensors.hpp"

#include <array>
#include <charconv>
#include <system_error>

#include "core/checked.hpp"
#include "core/errors.hpp"
#include "import/elements.hpp"

namespace clinfer::onnx {
namespace {

struct type_row {
  std::string_view name;
  std::optional<stored_type> stored{};
};

// In the order of TensorProto.DataType.
constexpr auto types = std::to_array<type_row>({
    {"undefined"},
    {"float", stored_type::f32},
    {"uint8", stored_type::u8},
    {"int8", stored_type::i8},
    {"uint16", stored_type::u16},
    {"int16", stored_type::i16},
    {"int32", stored_type::i32},
    {"int64", stored_type::i64},
    {"string"},
    {"bool", stored_type::boolean},
    {"float16", stored_type::f16},
    {"double", stored_type::f64},
    {"uint32", stored_type::u32},
    {"uint64", stored_type::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", stored_type::bf16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
    {"float6e2m3"},
    {"float6e3m2"},
});

[[noreturn]] void refuse_type(std::int64_t code) {
  fail<unsupported>("the element type {}", types.at(static_cast<std::size_t>(code)).name);
}

stored_type stored_type_of(std::int64_t code) {
  require(code > 0, "the element type is missing");
  require<unsupported>(code < std::ssize(types), "the element type number {}", code);
  const std::optional<stored_type> stored = types.at(static_cast<std::size_t>(code)).stored;
  if (!stored) refuse_type(code);
  return *stored;
}

// The elements of the typed lists, laid out as raw data.
std::string listed_bytes(const tensor_proto& message, stored_type type) {
  if (type == stored_type::f32) return message.float_bytes;
  if (type == stored_type::f64) return message.double_bytes;
  std::string bytes;
  for (const std::int64_t& each : message.integers) {
    bytes.append(reinterpret_cast<const char*>(&each), size_of(type));
  }
  return bytes;
}

std::size_t byte_count(std::string_view text, std::size_t if_empty) {
  if (text.empty()) return if_empty;
  std::size_t result = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), result);
  require(problem == std::errc{} && end == text.data() + text.size(),
          "\"{}\" is no offset or length of external data", text);
  return result;
}

// Without a length, a tensor takes what its shape needs.
std::string_view external_bytes(std::string_view file, const external_data& where, std::size_t needed) {
  const std::size_t offset = byte_count(where.offset, 0);
  const std::size_t length = byte_count(where.length, needed);
  require(offset <= file.size() && length <= file.size() - offset,
          "the external data \"{}\" is cut short: it has {} bytes, but {} are needed at offset {}",
          where.location, file.size(), length, offset);
  return file.substr(offset, length);
}

}  // namespace

data_types element_type(std::int64_t code) {
  const stored_type stored = stored_type_of(code);
  const data_types loaded = loaded_type(stored);
  if (size_of(stored) != data_type_traits::size_of(loaded) || stored == stored_type::u64) refuse_type(code);
  return loaded;
}

host_tensor tensor_reader::read(const tensor_proto& message) {
  return read_as(stored_type_of(message.type), message);
}

host_tensor tensor_reader::read_as(stored_type type, const tensor_proto& message) {
  require<unsupported>(!message.is_sparse, "a sparse tensor");
  const tensor shape = stored_shape(message.dimensions);
  if (message.is_external) {
    const mapped_file& file = external_file(message.external.location);
    const auto needed =
        static_cast<std::size_t>(checked_product(shape.count(), static_cast<std::int64_t>(size_of(type))));
    return ranges_.read(type, shape, external_bytes(file.bytes(), message.external, needed), &file);
  }
  if (message.raw.empty()) return decode(type, shape, listed_bytes(message, stored_type_of(message.type)));
  return decode(type, shape, message.raw, source_ ? &source_->file : nullptr);
}

exact_constant tensor_reader::read_constant(const tensor_proto& message) {
  if (const auto found = constants_.find(&message); found != constants_.end()) return found->second;
  const stored_type type = stored_type_of(message.type);
  if (loaded_type(type) != data_types::f32) element_type(message.type);
  const exact_constant stored{read_as(exactly(type), message), type == stored_type::f64};
  return constants_.emplace(&message, stored).first->second;
}

const mapped_file& tensor_reader::external_file(std::string_view location) try {
  if (const auto found = locations_.find(location); found != locations_.end()) return *found->second;
  if (!source_) fail("a model in memory has no folder to find it in; load the model by its path");
  const std::filesystem::path path = locate_beside(source_->path, location);
  const auto [entry, is_new] = external_files_.try_emplace(path, path);
  if (is_new) ranges_.add_file(entry->second.bytes().size());
  if (is_new && source_->external_files != nullptr) source_->external_files->push_back(path);
  return *(locations_[location] = &entry->second);
} catch (const error&) {
  rethrow_in(fmt::format("the external data \"{}\"", location));
}

host_tensor read_tensor(const origin& source) {
  reject_foreign(source.file.bytes(), "an ONNX tensor");
  const tensor_proto message = parse_tensor(source.file.bytes());
  require(message.type != 0, "the file is cut short, or is not an ONNX tensor: it has no element type");
  // An input's file may be written again at once.
  const host_tensor values = tensor_reader(source).read(message);
  return values.is_deferred() ? values.clone() : values;
}

}  // namespace clinfer::onnx
