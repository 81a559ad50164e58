// An open device, and the kernels that it builds.
#include <algorithm>
#include <array>

#include "backends/opencl/events.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/opencl/sm90a.hpp"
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

owned<cl_context> make_context(cl_device_id id, const std::string& name) {
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
  return create("open " + name, clCreateContext, properties.data(), 1, &id, nullptr, nullptr);
}

std::string build_options_for(const connection& target) {
  // Without -w, some drivers print the number of warnings.
  std::string options = "-cl-std=CL1.2 -w";
  const auto arithmetic =
      query<cl_device_fp_config>(clGetDeviceInfo, target.device, CL_DEVICE_SINGLE_FP_CONFIG);
  // Without this x / x can be just under 1, which a floor or a conversion turns into 0.
  if ((arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  return options;
}

class opencl_device final : public device {
 public:
  explicit opencl_device(std::shared_ptr<const connection> opened)
      : connection_(std::move(opened)), build_options_(build_options_for(*connection_)) {}

  const device_caps& caps() const override { return connection_->caps; }

  std::string identity() const override {
    auto* const platform = query<cl_platform_id>(clGetDeviceInfo, connection_->device, CL_DEVICE_PLATFORM);
    return fmt::format(
        "{}; driver {}; {}; {}; {}; {}", caps().info.name, caps().info.driver, caps().info.vendor,
        query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
        query<std::string>(clGetDeviceInfo, connection_->device, CL_DEVICE_VERSION), build_options_);
  }

  std::shared_ptr<buffer> allocate(std::size_t bytes) override {
    return std::make_shared<opencl_buffer>(connection_, bytes);
  }

  std::shared_ptr<const kernel> compile(const kernel_source& source) override {
    const char* text = source.text.c_str();
    owned<cl_program> program = create("take a kernel's source", clCreateProgramWithSource,
                                       connection_->context.get(), 1, &text, nullptr);
    build(program.get(), source.entry);

    std::string patched;
    if (caps().ptx_architecture != 0 && source.text.find(sm90a_marker) != std::string::npos) {
      patched = retarget_to_sm90a(binary_of(program.get(), connection_->device));
      program = build_binary(patched, source.entry);
    }
    return std::make_shared<opencl_kernel>(connection_, std::move(program), source.entry, std::move(patched));
  }

  std::shared_ptr<const kernel> load(const std::string& entry, std::string_view binary) override {
    return std::make_shared<opencl_kernel>(connection_, build_binary(binary, entry), entry);
  }

  std::unique_ptr<queue> make_queue(bool profiling) override {
    return opencl::make_queue(connection_, profiling);
  }

  std::shared_ptr<buffer> adopt(native_buffer given, std::size_t bytes) override {
    return std::make_shared<opencl_buffer>(connection_, bytes, given);
  }

  std::shared_ptr<event> adopt(native_event given) override { return adopt_event(*connection_, given); }

  std::unique_ptr<queue> adopt(native_queue given, bool profiling) override {
    return adopt_queue(connection_, given, profiling);
  }

  const connection& opened() const { return *connection_; }

 private:
  void build(cl_program program, const std::string& entry) const {
    const cl_int status =
        clBuildProgram(program, 1, &connection_->device, build_options_.c_str(), nullptr, nullptr);
    if (status == CL_SUCCESS) return;
    fail<device_error>(
        "OpenCL failed to build the kernel {}: {}\n{}", entry, status_name(status),
        query<std::string>(clGetProgramBuildInfo, program, connection_->device, CL_PROGRAM_BUILD_LOG));
  }

  owned<cl_program> build_binary(std::string_view binary, const std::string& entry) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    owned<cl_program> program =
        create("load the binary of the kernel " + entry, clCreateProgramWithBinary,
               connection_->context.get(), 1, &connection_->device, &size, &bytes, nullptr);
    build(program.get(), entry);
    return program;
  }

  std::shared_ptr<const connection> connection_;
  std::string build_options_;
};

int group_size_limit(cl_kernel object, const connection& owner) {
  // NVIDIA's driver answers 256 for every kernel, but fits the registers to a size that the source requires.
  if (owner.caps.ptx_architecture != 0) {
    const auto required = query<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, object, owner.device,
                                                            CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    if (required[0] != 0) return static_cast<int>(required[0]);
  }
  return static_cast<int>(
      query<std::size_t>(clGetKernelWorkGroupInfo, object, owner.device, CL_KERNEL_WORK_GROUP_SIZE));
}

}  // namespace

opencl_kernel::opencl_kernel(std::shared_ptr<const connection> owner, owned<cl_program> program,
                             std::string entry, std::string known_binary)
    : owner_(std::move(owner)),
      program_(std::move(program)),
      entry_(std::move(entry)),
      known_binary_(std::move(known_binary)),
      max_group_size_(group_size_limit(instantiate().get(), *owner_)) {}

std::string opencl_kernel::binary() const {
  return known_binary_.empty() ? binary_of(program_.get(), owner_->device) : known_binary_;
}

owned<cl_kernel> opencl_kernel::instantiate() const {
  return create("find the kernel " + entry_, clCreateKernel, program_.get(), entry_.c_str());
}

std::shared_ptr<device> make_device(cl_device_id id, device_caps caps, cl_context given) {
  auto context = given != nullptr ? retained(clRetainContext, given) : make_context(id, caps.info.id);
  auto mapping_queue = create("create a queue", clCreateCommandQueue, context.get(), id, 0);
  return std::make_shared<opencl_device>(std::make_shared<connection>(
      connection{id, std::move(caps), std::move(context), std::move(mapping_queue)}));
}

opencl_context context_of(const device& any) {
  const auto* own = dynamic_cast<const opencl_device*>(&any);
  require(own != nullptr, "{} is no OpenCL device", any.caps().info.id);
  return {own->opened().context.get(), own->opened().device};
}

}  // namespace clinfer::backend::opencl
