#include "backends/opencl/sm90a.hpp"

#include <string_view>

#include "core/errors.hpp"

namespace clinfer::backend::opencl {

std::string retarget_to_sm90a(std::string ptx) {
  constexpr std::string_view marker = sm90a_marker;
  constexpr std::string_view target = ".target sm_90";
  if (ptx.find(marker) == std::string::npos) return ptx;

  for (auto place = ptx.find(marker); place != std::string::npos; place = ptx.find(marker, place)) {
    ptx.erase(place, marker.size());
  }
  const std::size_t directive = ptx.find(target);
  require<device_error>(directive != std::string::npos,
                        "a kernel has instructions for sm_90a, but the driver's PTX lacks \"{}\"", target);
  const std::size_t suffix = directive + target.size();
  if (ptx[suffix] != 'a') ptx.insert(suffix, 1, 'a');
  // The assembler lets warps trade registers only if it is told that a work-group is alone.
  if (ptx.find("setmaxnreg") != std::string::npos)
    ptx.insert(ptx.find('{', ptx.find(".entry")), ".minnctapersm 1\n");
  return ptx;
}

}  // namespace clinfer::backend::opencl
