#include "kernels/source_builder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "kernels/kernel_files.hpp"
#include "ops/functions.hpp"

namespace clinfer::kernels {
namespace {

// The lowest four bits of a type's number are its bytes.
const std::string& type_enumeration() {
  static const std::string text = [] {
    std::string members;
    for (const detail::type_facts& each : detail::all_types)
      members += fmt::format("{} = {}, ", type_constant(each.type),
                             16 * static_cast<std::size_t>(each.type) + each.bytes);
    return fmt::format("enum {{ {}}};\n", members);
  }();
  return text;
}

}  // namespace

source_builder::source_builder(const device_caps& device, int lanes, bool native_vectors, numbers policy)
    : device_(&device), lanes_(lanes), native_vectors_(native_vectors), policy_(policy) {
  define("LANES", lanes);
  define("NATIVE_VECTORS", native_vectors);
  define("PTX_ARCHITECTURE", device.ptx_architecture);
}

void source_builder::compute_in_doubles() {
  require<unsupported>(device_->has_doubles, "it computes in f64, which this device lacks");
  has_doubles_ = true;
}

void source_builder::define(std::string_view name, std::string_view text) {
  const std::string line = fmt::format("#define {} {}\n", name, text);
  if (redefines_ && defines_.find(fmt::format("#define {} ", name)) != std::string::npos) {
    body_ += fmt::format("#undef {}\n{}", name.substr(0, name.find('(')), line);
  } else {
    defines_ += line;
  }
}

void source_builder::define(std::string_view name, extent value) {
  if (value.varies()) return define(name, number(value));
  define(name, value < 0 ? fmt::format("({})", to_index(value)) : std::to_string(to_index(value)));
}

void source_builder::define_size(std::string_view name, extent value) {
  if (policy_ == numbers::all_arguments) return define(name, number(value));
  define(name, value);
}

void source_builder::include(std::string_view file) {
  append_once(inclusion_of(file));
}

void source_builder::append_once(std::string_view code) {
  if (body_.find(code) == std::string::npos) append(code);
}

void source_builder::append(std::string_view code) {
  body_ += code;
  body_ += '\n';
}

void source_builder::large_local_storage(std::int64_t bytes) {
  define("LARGE_LOCAL_BYTES", bytes);
  large_local_bytes_ = bytes;
}

void source_builder::argument(std::string_view name, extent value) {
  add_size(name, value);
}

std::string source_builder::number(extent value) {
  // A stride of 0 or 1 is a property of the kernel, not of one shape.
  constexpr std::int64_t largest_block = 16;
  if (!value.varies() && (policy_ == numbers::constants || value == 0 || value == 1 ||
                          (policy_ == numbers::small_constants && magnitude(value) <= largest_block)))
    return std::to_string(to_index(value));
  return add_size(fmt::format("number{}", arguments_.size()), value);
}

std::string source_builder::scalar(const host_tensor& value) {
  const std::string name = fmt::format("scalar{}", arguments_.size());
  if (value.type() == data_types::f64)
    return fmt::format("as_double({})", add_value("long", name, std::bit_cast<std::int64_t>(value.real(0))));
  if (is_held_as_real(value.type())) {
    return add_value("float", name, static_cast<float>(value.real(0)));
  }
  return add_value("long", name, value.integer(0));
}

void source_builder::input(std::string_view name, const operand& source) {
  add_buffer(source.is_constant ? access::constant : access::read, name, start_of(source));
}

void source_builder::output(std::string_view name, const operand& destination) {
  add_buffer(access::written, name, start_of(destination));
}

void source_builder::shared_buffer(std::string_view name, slot_offset place) {
  add_buffer(access::written, name, place);
}

std::string source_builder::check(const step& work, check_id which) {
  include("faults.cl");
  const std::string name = fmt::format("check{}", arguments_.size());
  const auto offset = static_cast<std::int64_t>(which * sizeof(std::int64_t));
  add_buffer(access::written, name, {work.report.slot, work.report.bytes + offset});
  return "args->" + name;
}

std::string source_builder::add_value(std::string_view type, std::string_view name, kernel_argument value) {
  members_ += fmt::format("  {} {};\n", type, name);
  parameters_ += fmt::format(", {} {}_given", type, name);
  initialisers_ += fmt::format("{}_given, ", name);
  arguments_.push_back(value);
  return fmt::format("args->{}", name);
}

std::string source_builder::add_size(std::string_view name, extent value) {
  check_index(value);
  note_if_varying(value);
  return add_value("int", name, static_cast<std::int32_t>(value.example()));
}

// For the argument that comes next.
void source_builder::note_if_varying(extent value) {
  if (value.varies()) varying_.push_back({varying_number::kind::argument, arguments_.size(), value});
}

void source_builder::add_buffer(access use, std::string_view name, slot_offset place) {
  auto buffer = std::ranges::find(buffers_, place.slot, &buffer_parameter::slot);
  if (buffer == buffers_.end()) buffer = buffers_.insert(buffer, {place.slot});
  buffer->use = std::max(buffer->use, use);
  members_ += fmt::format("  GLOBAL {}uchar* {};\n", use == access::written ? "" : "const ", name);
  parameters_ += fmt::format(", long {}_offset", name);
  initialisers_ += fmt::format("buffer{0} + (start{0} + {1}_offset), ", buffer - buffers_.begin(), name);
  note_if_varying(place.bytes);
  arguments_.emplace_back(place.bytes.example());
}

named_launch source_builder::finish(std::string name, std::string_view entry, extent groups,
                                    int group_size) const {
  check_index(groups);
  if (!groups.varies() || !device_->recompiles_long_grids)
    return assemble(std::move(name), entry, {groups, 1}, group_size);
  // PoCL's limit. A longer grid is folded.
  constexpr std::int64_t widest_grid = 65534;
  source_builder folded = *this;
  folded.defines_ += "#define FOLDS_GRID 1\n";
  folded.argument("group_count", groups);
  const extent rows = max_of(divide_up(groups, widest_grid / group_size), 1);
  return folded.assemble(std::move(name), entry, {divide_up(groups, rows), rows}, group_size);
}

named_launch source_builder::assemble(std::string name, std::string_view entry, const extents& grid,
                                      int group_size) const {
  std::string parameters = parameters_.substr(2);
  std::vector<kernel_argument> arguments = arguments_;
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const auto [slot, use] = buffers_[index];
    // Work-groups talk to each other through the shared buffers, so the compiler may assume nothing of those.
    // Nor may it of what an earlier launch still writes, or it would move loads above the wait.
    const bool is_private =
        starts_early_ ? use == access::constant : slot != workspace_slot && slot != zeros_slot;
    parameters += fmt::format(", GLOBAL {1}uchar* {2}buffer{0}, long start{0}", index,
                              use == access::written ? "" : "const ", is_private ? "RESTRICT " : "");
    arguments.emplace_back(buffer_reference{slot, 0});
  }

  std::string text =
      fmt::format("{}#define GROUP_SIZE {}\n#define STARTS_EARLY {:d}\n#define DOUBLES {:d}\n{}\n",
                  files_version(), group_size, starts_early_, has_doubles_, defines_);
  if (device_->compiles_opencl()) {
    if (device_->is_cpu()) text += inclusion_of("dialect/opencl_builtins.cl");
    text += inclusion_of("dialect/opencl.cl");
    if (device_->language == dialect::opencl_for_cuda) text += inclusion_of("dialect/opencl_for_cuda.cl");
  } else {
    text += inclusion_of("dialect/cuda_hip.cl");
    text += inclusion_of(device_->language == dialect::cuda ? "dialect/cuda.cl" : "dialect/hip.cl");
  }
  if (device_->ptx_architecture != 0 || device_->language == dialect::cuda)
    text += inclusion_of("dialect/ptx.cl");
  text += type_enumeration();
  text += inclusion_of("pack.cl");
  if (native_vectors_) text += inclusion_of("vector_functions.cl");
  text += inclusion_of("quantise.cl");
  text += inclusion_of("access.cl");
  text += fmt::format(
      "\ntypedef struct {{\n{}}} arguments;\n"
      "#define PARAMETERS {}\n"
      "#define DECLARE_ARGUMENTS const arguments given = {{{}}}; const arguments* const args = &given; "
      "SKIP_SPARE_GROUP\n\n",
      members_, parameters, initialisers_);
  text += body_;
  std::vector<varying_number> varying = varying_;
  for (std::size_t dimension = 0; dimension < grid.rank(); ++dimension) {
    if (grid[dimension].varies())
      varying.push_back({varying_number::kind::groups, dimension, grid[dimension]});
  }
  kernel_launch work{.source = {std::string(entry), std::move(text)},
                     .arguments = std::move(arguments),
                     .groups = {grid[0].example(), grid[1].example(), 1},
                     .group_size = group_size,
                     .large_local_bytes = large_local_bytes_,
                     .starts_early = starts_early_};
  return {std::move(name), std::move(work), std::move(varying)};
}

void define_overflow_check(source_builder& source, std::string_view name, const step& work,
                           std::optional<check_id> which) {
  const std::string word = which ? source.check(work, *which) : "";
  source.define(fmt::format("{}(values, count)", name),
                word.empty() ? "" : fmt::format("check_halves({}, values, count)", word));
  source.define(fmt::format("{}_one(value)", name),
                word.empty() ? "" : fmt::format("check_half({}, value)", word));
}

void define_result_check(source_builder& source, const step& work) {
  define_overflow_check(source, "check_result", work, work.result_check);
}

void include_mma(source_builder& source, data_types product_type) {
  const data_types halves = product_type == data_types::bf16 ? product_type : data_types::f16;
  source.define("OPERAND_TYPE", type_constant(halves));
  source.define("OPERAND_PTX", fmt::format("\"{}\"", halves));
  source.include("dialect/ptx_matrix.cl");
  source.include("units/mma.cl");
}

void include_hopper(source_builder& source, const device_caps& device) {
  // NVIDIA's OpenCL compiler cannot be given that target, so its back end uncovers these comments in the PTX.
  source.define("SM90A", device.compiles_opencl() ? R"("//sm_90a ")" : R"("")");
  source.include("dialect/ptx_hopper.cl");
}

std::string numbered_operands(std::int64_t first, std::int64_t count) {
  std::string list;
  for (std::int64_t index = 0; index < count; ++index)
    list += fmt::format("{}%{}", index == 0 ? "" : ", ", first + index);
  return list;
}

std::string wgmma_sums(std::string_view use, std::string_view block, std::int64_t columns) {
  std::string list;
  for (std::int64_t index = 0; index < columns / 2; ++index)
    list += fmt::format("{}{}(FRAGMENT_SUM({}, {}, {}))", index == 0 ? "" : ", ", use, block, index / 4,
                        index % 4);
  return list;
}

void check_index(extent value) {
  // Leaves room for the rounding up to whole tiles and work-groups.
  constexpr std::int64_t limit = std::numeric_limits<std::int32_t>::max() - (1 << 16);
  require<unsupported>(-limit <= value && value <= limit,
                       "it spans {} elements, and kernels index at most {}", value, limit);
}

std::int32_t to_index(std::int64_t value) {
  check_index(value);
  return static_cast<std::int32_t>(value);
}

void check_reach(const view& elements) {
  extent reach = 0;
  for (const view_axis& axis : elements.axes) reach += magnitude(axis.at(axis.size - 1));
  check_index(reach);
}

slot_offset start_of(const operand& tensor) {
  require<internal_error>(!tensor.encoding, "a kernel would read the codes of weights as floats");
  check_reach(tensor.elements);
  return {tensor.slot,
          tensor.elements.offset * static_cast<std::int64_t>(data_type_traits::size_of(tensor.type))};
}

bool is_held_as_real(data_types type) {
  return ops::computes_as_real(type) || data_type_traits::is_quantized(type);
}

std::string type_constant(data_types type) {
  std::string name(data_type_traits::name(type));
  for (char& letter : name) letter = letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return "TYPE_" + name;
}

std::string float_literal(float value) {
  if (std::isfinite(value)) return fmt::format("{:.9e}f", static_cast<double>(value));
  return fmt::format("as_float({:#x}u)", std::bit_cast<std::uint32_t>(value));
}

}  // namespace clinfer::kernels
