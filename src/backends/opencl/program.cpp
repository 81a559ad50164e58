// Building kernels.
#include <algorithm>
#include <array>

#include "backends/nvidia/ptx.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/pocl.hpp"
#include "backends/opencl/pocl_code.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

// A program has a place for each device of its context, which may be the application's.
std::string binary_of(cl_program program, cl_device_id device) {
  const auto count = query<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  const auto ask = [&]<class Value>(cl_program_info name, std::vector<Value> values) {
    check(clGetProgramInfo(program, name, std::span(values).size_bytes(), static_cast<void*>(values.data()),
                           nullptr),
          "give a kernel's binary");
    return values;
  };
  const auto devices = ask(CL_PROGRAM_DEVICES, std::vector<cl_device_id>(count));
  const auto sizes = ask(CL_PROGRAM_BINARY_SIZES, std::vector<std::size_t>(count));
  std::vector<std::string> binaries(count);
  std::vector<char*> destinations(count);
  for (std::size_t index = 0; index < count; ++index) {
    binaries[index].resize(sizes[index]);
    destinations[index] = binaries[index].data();
  }
  ask(CL_PROGRAM_BINARIES, destinations);
  // For a sub-device, PoCL lists only its parent.
  const auto own = std::ranges::find(devices, device);
  return binaries[own != devices.end() ? static_cast<std::size_t>(own - devices.begin()) : 0];
}

void build(const connection& owner, cl_program program, const std::string& entry,
           std::string_view more_options = {}) {
  owner.require_room_to_build();
  const std::string options = owner.build_options + std::string(more_options);
  const cl_int status = clBuildProgram(program, 1, &owner.device, options.c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return;
  const std::string message =
      fmt::format("OpenCL failed to build the kernel {}: {}\n{}", entry, status_name(status),
                  query<std::string>(clGetProgramBuildInfo, program, owner.device, CL_PROGRAM_BUILD_LOG));
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY) throw kernel_refused(message);
  throw device_error(message);
}

owned<cl_program> build_binary(const connection& owner, std::string_view binary, const std::string& entry) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  owned<cl_program> program = create("load the binary of the kernel " + entry, clCreateProgramWithBinary,
                                     owner.context.get(), 1, &owner.device, &size, &bytes, nullptr);
  build(owner, program.get(), entry);
  return program;
}

int required_size_of(cl_kernel object, const connection& owner) {
  return static_cast<int>(query<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, object, owner.device,
                                                            CL_KERNEL_COMPILE_WORK_GROUP_SIZE)[0]);
}

int group_size_limit(cl_kernel object, const connection& owner) {
  // NVIDIA's driver answers 256 for every kernel, but fits the registers to a size that the source requires.
  if (owner.caps.ptx_architecture != 0) {
    const int required = required_size_of(object, owner);
    return required != 0 ? required : owner.caps.info.max_work_group_size;
  }
  return static_cast<int>(
      query<std::size_t>(clGetKernelWorkGroupInfo, object, owner.device, CL_KERNEL_WORK_GROUP_SIZE));
}

// Most drivers build a kernel that takes too much, and fail only as it is launched, or never. NVIDIA's
// refuses it.
void require_local_memory(cl_kernel object, const connection& owner, const std::string& entry) {
  if (owner.caps.ptx_architecture != 0) return;
  const auto bytes =
      query<cl_ulong>(clGetKernelWorkGroupInfo, object, owner.device, CL_KERNEL_LOCAL_MEM_SIZE);
  if (bytes <= owner.caps.info.local_memory_bytes) return;
  throw kernel_refused(fmt::format("the kernel {} takes {} bytes of local memory, but {} has {}", entry,
                                   bytes, owner.caps.info.id, owner.caps.info.local_memory_bytes));
}

}  // namespace

std::shared_ptr<const opencl_kernel> compile_kernel(std::shared_ptr<const connection> owner,
                                                    const kernel_source& source,
                                                    std::string_view more_options) {
  const char* text = source.text.c_str();
  owned<cl_program> program =
      create("take a kernel's source", clCreateProgramWithSource, owner->context.get(), 1, &text, nullptr);
  build(*owner, program.get(), source.entry, more_options);

  std::string patched;
  if (owner->caps.ptx_architecture != 0 && source.text.find(nvidia::sm90a_marker) != std::string::npos) {
    patched = nvidia::retarget_to_sm90a(binary_of(program.get(), owner->device));
    program = build_binary(*owner, patched, source.entry);
  }
  return std::make_shared<opencl_kernel>(std::move(owner), std::move(program), source.entry,
                                         std::move(patched));
}

std::shared_ptr<const opencl_kernel> load_kernel(std::shared_ptr<const connection> owner,
                                                 const std::string& entry, std::string_view binary) {
  owned<cl_program> program = build_binary(*owner, binary, entry);
  return std::make_shared<opencl_kernel>(std::move(owner), std::move(program), entry, std::string(binary));
}

opencl_kernel::opencl_kernel(std::shared_ptr<const connection> owner, owned<cl_program> program,
                             std::string entry, std::string known_binary)
    : owner_(std::move(owner)),
      program_(std::move(program)),
      entry_(std::move(entry)),
      known_binary_(std::move(known_binary)) {
  const owned<cl_kernel> object = instantiate();
  require_local_memory(object.get(), *owner_, entry_);
  max_group_size_ = group_size_limit(object.get(), *owner_);
}

std::string opencl_kernel::binary() const {
  if (!known_binary_.empty()) return known_binary_;
  owner_->require_room_to_build();  // To give a binary, PoCL compiles a second time.
  std::string bytes = binary_of(program_.get(), owner_->device);
  if (owner_->is_pocl) hide_pocl_folder(bytes);
  return bytes;
}

std::shared_ptr<const pocl_code> opencl_kernel::code_on_host() const {
  const std::scoped_lock lock(mutex_);
  if (!code_on_host_) {
    code_on_host_ =
        pocl_code::find(known_binary_.empty() ? binary_of(program_.get(), owner_->device) : known_binary_,
                        entry_, query<cl_uint>(clGetKernelInfo, instantiate().get(), CL_KERNEL_NUM_ARGS));
  }
  return *code_on_host_;
}

int opencl_kernel::required_group_size() const {
  return required_size_of(instantiate().get(), *owner_);
}

owned<cl_kernel> opencl_kernel::instantiate() const {
  return create("find the kernel " + entry_, clCreateKernel, program_.get(), entry_.c_str());
}

}  // namespace clinfer::backend::opencl
