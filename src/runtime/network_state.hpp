// What stands behind the public `network` and `event` handles.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "clinfer/network.hpp"
#include "runtime/program_state.hpp"

namespace clinfer::detail {

struct event_state {
  std::shared_ptr<backend::event> done;
  std::shared_ptr<const plan> profiled;  // Null unless the run was profiled.
};

struct network_state {
  struct input {
    std::optional<memory> data;  // Always on the device.
    bool is_own_copy = false;
  };
  struct output {
    std::optional<memory> destination;  // The user's.
    std::vector<memory> spares;         // The network's own; those that the user holds are left alone.
    std::optional<eltwise_mode> saver{};
  };

  program compiled;
  bool profiling;
  std::unique_ptr<backend::queue> queue;
  std::vector<input> inputs;
  std::vector<output> outputs;

  std::optional<kernel_choices> trial{};  // As in `plan_key`.

  // What `prepare` made. The recording is null until it has succeeded.
  plan_key key{};
  std::shared_ptr<const plan> present{};
  std::unique_ptr<backend::recording> recording{};
  std::vector<backend::binding> bindings{};
  std::shared_ptr<backend::buffer> arena{};
  std::shared_ptr<backend::buffer> workspace{};
  std::shared_ptr<backend::buffer> zeros{};
  bool may_need_planning = true;
};

}  // namespace clinfer::detail
