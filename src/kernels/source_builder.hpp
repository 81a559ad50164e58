// Assembles one kernel's source, and its arguments beside it so that the two cannot disagree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/launch.hpp"
#include "graph/schedule.hpp"
#include "kernels/family.hpp"

namespace clinfer::kernels {

// What becomes of the sizes and strides that a kernel's indexing needs. Those that vary are always arguments.
enum class numbers : std::uint8_t {
  constants,        // Faster, where other sizes would need another kernel anyway.
  arguments,        // One kernel serves many shapes.
  small_constants,  // The same, but for those within a block of features, which inner loops gain by knowing.
  all_arguments,    // As `arguments`, and a window's sizes too.
};

class source_builder {
 public:
  // `lanes` is the length of a pack; with `native_vectors` a pack is an OpenCL vector.
  source_builder(const device_caps& device, int lanes, bool native_vectors, numbers policy);

  int lanes() const { return lanes_; }
  bool has_native_vectors() const { return native_vectors_; }

  // For packs of one. Throws `unsupported` if the device has no doubles.
  void compute_in_doubles();
  bool has_doubles() const { return has_doubles_; }

  void define(std::string_view name, std::string_view text);
  // A value that varies is an argument, so the name may stand only where `args` is in scope.
  void define(std::string_view name, extent value);
  // The same, but it is an argument under `all_arguments` too.
  void define_size(std::string_view name, extent value);
  // From here on a name may be defined again, which holds only for the code that follows.
  void start_second_part() { redefines_ = true; }
  // Adds a file of kernels_cl/, unless it is there already, or generated code, after what has been added so
  // far.
  void include(std::string_view file);
  void append(std::string_view code);
  void append_once(std::string_view code);
  // The size of the kernel's LARGE_LOCAL_STORAGE, which may be all that the device allows.
  void large_local_storage(std::int64_t bytes);

  // These add a member to the kernel's `args`. Those that name it themselves return its spelling.
  void argument(std::string_view name, extent value);
  std::string number(extent value);
  std::string scalar(const host_tensor& value);
  void input(std::string_view name, const operand& source);
  void output(std::string_view name, const operand& destination);
  void shared_buffer(std::string_view name, slot_offset place);
  // The word of one of the step's checks, for the functions of faults.cl.
  std::string check(const step& work, check_id which);

  // The kernel calls the function of this name before it touches what a run writes, and so may start early.
  void await_earlier_launches() { starts_early_ = device_->overlaps_launches; }

  named_launch finish(std::string name, std::string_view entry, extent groups, int group_size) const;

 private:
  named_launch assemble(std::string name, std::string_view entry, const extents& grid, int group_size) const;
  enum class access : std::uint8_t { constant, read, written };
  // Tensors in one slot share it.
  struct buffer_parameter {
    std::size_t slot;
    access use = access::constant;
  };

  std::string add_value(std::string_view type, std::string_view name, kernel_argument value);
  std::string add_size(std::string_view name, extent value);
  void add_buffer(access use, std::string_view name, slot_offset place);
  void note_if_varying(extent value);

  const device_caps* device_;
  int lanes_;
  bool native_vectors_;
  numbers policy_;
  bool has_doubles_ = false;
  bool redefines_ = false;
  bool starts_early_ = false;
  std::int64_t large_local_bytes_ = 0;
  std::string defines_;
  std::string body_;
  std::string members_;
  std::string parameters_;
  std::string initialisers_;
  std::vector<kernel_argument> arguments_;
  std::vector<varying_number> varying_;
  std::vector<buffer_parameter> buffers_;
};

// Defines `name(values, count)` for a pack and `name_one(value)`, which report what f16 cannot hold. Without
// a check they do nothing.
void define_overflow_check(source_builder& source, std::string_view name, const step& work,
                           std::optional<check_id> which);
// The same, as `check_result`, for what the step stores.
void define_result_check(source_builder& source, const step& work);

// NVIDIA's matrix instructions, and the layout of their fragments.
void include_mma(source_builder& source, data_types product_type);
// What surrounds wgmma, and the copy engine.
void include_hopper(source_builder& source, const device_caps& device);
// Inline PTX numbers its operands, so wgmma is spelled out for its width. This gives "%4, %5" and the like.
std::string numbered_operands(std::int64_t first, std::int64_t count);
// The sums of 64 rows, each as `use(FRAGMENT_SUM(block, ...))`.
std::string wgmma_sums(std::string_view use, std::string_view block, std::int64_t columns);

// Kernels index with 32 bits. Throws `unsupported` for a count or offset beyond them.
void check_index(extent value);
std::int32_t to_index(std::int64_t value);
// The same for the distance between a view's elements.
void check_reach(const view& elements);
// Of a tensor whose reach it has checked.
slot_offset start_of(const operand& tensor);

// Whether expressions keep values of this type in packs of reals, as they do bytes between integer functions.
bool is_held_as_real(data_types type);
constexpr bool is_half(data_types type) {
  return type == data_types::f16 || type == data_types::bf16;
}
// As the kernels spell it.
std::string type_constant(data_types type);
std::string float_literal(float value);

}  // namespace clinfer::kernels
