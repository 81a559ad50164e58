// Checks and times candidates in their place in the network, so that they meet the caches as they really are.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host_tensor.hpp"
#include "runtime/network_state.hpp"
#include "runtime/program_state.hpp"
#include "tune/lab.hpp"

namespace clinfer::tuner {

// Then a kernel that writes nothing would agree with it.
bool is_mostly_nan(const host_tensor& values);

class bench {
 public:
  // The program must have no tuning of its own.
  bench(const program& compiled, const std::map<primitive_id, memory>& inputs);

  std::vector<problem> survey(const kernel_choices& choices);
  // Builds a candidate and checks its answers. Gives the reason if it is to be dropped.
  std::optional<std::string> prepare(const trial& next);
  // Times the one that was prepared last. Nothing else should run on the device meanwhile.
  comparison measure();
  comparison compare_with_defaults(const kernel_choices& choices);

 private:
  network make_network(bool profiling) const;
  comparison race_whole_runs(const kernel_choices& incumbent, const kernel_choices& challenger,
                             bool is_thorough);
  std::optional<std::string> check_outputs();
  std::optional<std::string> check_steps();
  void keep_new_kernels();

  program program_;
  std::map<primitive_id, memory> inputs_;  // On the device.
  network incumbent_;
  network challenger_;
  trial trial_;
};

// A tuning is for single shapes, so all plans of this program are fixed, and it ends where the model is cut.
program program_to_tune(const engine& device, const topology& description, const build_options& options,
                        program_hooks hooks);

}  // namespace clinfer::tuner
