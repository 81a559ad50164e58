#include "backends/nvidia/ptx.hpp"

#include <string_view>

#include "core/errors.hpp"

namespace clinfer::backend::nvidia {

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

std::string with_clusters(std::string ptx) {
  const std::size_t comment = ptx.find("//.reqnctapercluster");
  if (comment == std::string::npos) return ptx;
  const std::string directive = ptx.substr(comment + 2, ptx.find(';', comment) - comment - 2);
  return ptx.insert(ptx.find('{', ptx.find(".entry")), fmt::format(".explicitcluster\n{}\n", directive));
}

std::string with_dynamic_local_memory(std::string ptx) {
  // As in ".shared .align 16 .b8 matmul_$_large_local[13312];".
  constexpr std::string_view name_end = "large_local[";
  const std::size_t found = ptx.find(name_end);
  if (found == std::string::npos) return ptx;
  const std::size_t start = ptx.rfind(".shared", found);
  const std::size_t entry = ptx.find(".entry");
  require<device_error>(
      start != std::string::npos && entry != std::string::npos && ptx.find('\n', start) > found,
      "the driver's PTX declares local memory in an unknown way");
  const std::string declaration = ptx.substr(start, found + name_end.size() - start);
  ptx.erase(start, ptx.find(';', found) + 1 - start);
  ptx.insert(ptx.rfind('\n', ptx.find(".entry")) + 1, fmt::format(".extern {}];\n", declaration));
  return ptx;
}

}  // namespace clinfer::backend::nvidia
