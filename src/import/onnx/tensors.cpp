#include "import/onnx/tensors.hpp"

#include <array>
#include <charconv>
#include <system_error>
#include <utility>

#include "core/errors.hpp"
#include "import/elements.hpp"

namespace clinfer::onnx {
namespace {

struct type_row {
  std::string_view name;
  std::optional<data_types> type{};
};

// In the order of TensorProto.DataType.
constexpr auto types = std::to_array<type_row>({
    {"undefined"},
    {"float", data_types::f32},
    {"uint8", data_types::u8},
    {"int8", data_types::i8},
    {"uint16", data_types::u16},
    {"int16", data_types::i16},
    {"int32", data_types::i32},
    {"int64", data_types::i64},
    {"string"},
    {"bool", data_types::boolean},
    {"float16", data_types::f16},
    {"double", data_types::f64},
    {"uint32", data_types::u32},
    {"uint64", data_types::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", data_types::bf16},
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

// The elements of the typed lists, laid out as raw data.
std::string listed_bytes(const tensor_proto& message, model_type type) {
  if (type.narrow == nullptr && type.held_as == data_types::f32) return message.float_bytes;
  if (type.held_as == data_types::f64) return message.double_bytes;
  require<unsupported>(type.narrow == nullptr || 8 % type.narrow->bits == 0 || message.integers.empty(),
                       "floats of 6 bits that are not raw data");
  std::string bytes;
  for (const std::int64_t& each : message.integers) {
    bytes.append(reinterpret_cast<const char*>(&each), stored_size(type, 1));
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

model_type type_numbered(std::int64_t code) {
  require(code > 0, "the element type is missing");
  require<unsupported>(code < std::ssize(types), "the element type number {}", code);
  const auto& [name, type] = types.at(static_cast<std::size_t>(code));
  if (type) return *type;
  if (const narrow_type* narrow = find_narrow_type(name)) return *narrow;
  refuse_type(code);
}

data_types element_type(std::int64_t code) {
  const model_type type = type_numbered(code);
  if (type.narrow != nullptr) refuse_type(code);
  return type.held_as;
}

tensor_reader::tensor_reader(std::optional<origin> source, const onnx_data& data)
    : source_(std::move(source)) {
  for (const auto& [location, bytes] : data) {
    locations_[location] = &borrowed_files_.emplace_back(mapped_file::borrow(as_text(bytes)));
    ranges_.add_file(bytes.size());
  }
}

host_tensor tensor_reader::read(const tensor_proto& message) {
  const model_type type = type_numbered(message.type);
  require<unsupported>(!message.is_sparse, "a sparse tensor");
  const tensor shape = stored_shape(message.dimensions);
  if (message.is_external) {
    const mapped_file& file = external_file(message.external.location);
    const std::size_t needed = stored_size(type, shape.count());
    return ranges_.read(type, shape, external_bytes(file.bytes(), message.external, needed), &file);
  }
  if (message.raw.empty()) return decode(type, shape, listed_bytes(message, type));
  return decode(type, shape, message.raw, source_ ? &source_->file : nullptr);
}

host_tensor tensor_reader::read_constant(const tensor_proto& message) {
  if (const auto found = constants_.find(&message); found != constants_.end()) return found->second;
  return constants_.emplace(&message, read(message)).first->second;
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
  element_type(message.type);
  // An input's file may be written again at once.
  const host_tensor values = tensor_reader(source).read(message);
  return values.is_deferred() ? values.clone() : values;
}

}  // namespace clinfer::onnx
