// Lowers steps into a plan, and then builds its kernels.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/program_state.hpp"

namespace clinfer {

// What building kernels has shown of the device, beyond its description. It only grows.
struct build_lessons {
  kernels::selector selector;                     // With the work-groups that the kernels' registers allow.
  std::map<std::string, std::string> refusals{};  // The driver's words, by the kernel's key.
};

struct ranked_candidates {
  std::vector<kernels::candidate> all;  // The wanted one first.
  std::string problem;                  // Empty if the step varies.
  bool is_tuned;
};
ranked_candidates rank_candidates(const step& work, const detail::program_state& program,
                                  const kernels::selector& selector, const kernel_choices& choices,
                                  std::vector<std::string>& notes);

class plan_writer {
 public:
  plan_writer(detail::program_state& program, const kernel_choices& choices, build_lessons& lessons,
              plan& result);

  void write(const schedule& work);
  // The keys of the kernels that its steps would have to compile.
  std::vector<std::string> unbuilt_kernels() const;
  // If it gives false, it has learnt something, and the plan must be written anew.
  bool build(const build_settings& settings);

 private:
  struct keyed_launches {
    kernels::lowered_step lowered;
    std::vector<std::string> keys;  // For each launch; empty for a library's.
  };

  void add(const step& work);
  keyed_launches choose_and_lower(const step& work, step_info& info);
  keyed_launches lower(const kernels::candidate& chosen, const step& work, step_info info) const;
  const std::string* refusal_of(const keyed_launches& tried) const;
  void build_custom_kernels(build_settings settings);

  detail::program_state& program_;
  kernel_cache& cache_;
  const kernel_choices& choices_;
  build_lessons& lessons_;
  plan& result_;
  std::map<std::string, kernel_source> sources_;
};

}  // namespace clinfer
