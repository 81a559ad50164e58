/// @file
/// Looking inside the compiler. The texts are for people, and may change with any release.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/network.hpp"

namespace clinfer {

/// The compiler's passes, in their order.
CLINFER_API std::vector<std::string> get_pass_names();

/// The compiler's intermediate representation after a pass, or after the last one that ran before it if it
/// does not apply. Without a name, after the last of all. No kernel is built, and nothing is allocated on the
/// device.
/// @throws invalid_input if there is no such pass, or the inputs do not fit.
CLINFER_API std::string get_ir(const engine& device, const topology& description,
                               const std::map<primitive_id, memory>& inputs,
                               const build_options& options = {}, std::string_view after_pass = {});

/// A kind of kernel that serves steps like this one, but was not taken.
struct passed_over_kernel {
  std::string family;
  std::string core;  ///< Empty if it uses none.
  std::string reason;
};

/// Prepares, and gives a list for each of `plan_info::steps`. It is empty for a launch that continues the one
/// before.
CLINFER_API std::vector<std::vector<passed_over_kernel>> explain_kernels(network& runner);

}  // namespace clinfer
