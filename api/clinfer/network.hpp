/// @file
/// Running a program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "clinfer/event.hpp"
#include "clinfer/export.hpp"
#include "clinfer/memory.hpp"
#include "clinfer/native.hpp"
#include "clinfer/program.hpp"

namespace clinfer {

namespace detail {
struct network_state;
}

/// One launch of a plan.
struct step_info {
  std::string kernel;              ///< Its name and configuration.
  std::vector<std::string> nodes;  ///< The labels of the nodes that it computes.
  std::string format;              ///< Of its result.
  tensor shape;                    ///< Of its result.
  data_types compute_type;         ///< Of the operands that it multiplies, or else of its result.
  double operations;               ///< Arithmetic operations; a multiply-add counts as two.
  double bytes;                    ///< The least that it must read and write.

  std::string problem{};     ///< What it computes, in the words by which a `tuning` knows it.
  kernel_options options{};  ///< How.
  bool is_tuned = false;     ///< Whether a `tuning` chose that.

  /// The earlier steps whose results it reads; up to 128 for one tensor.
  std::vector<std::size_t> sources{};
  std::vector<primitive_id> inputs{};   ///< The network's inputs that it reads.
  std::vector<primitive_id> outputs{};  ///< The network's outputs that it writes.
};

/// What a network does for its present input shapes.
struct plan_info {
  std::vector<std::pair<primitive_id, layout>> inputs;
  std::vector<std::pair<primitive_id, layout>> outputs;
  std::vector<step_info> steps;
  std::uint64_t weight_bytes = 0;     ///< Shared by all networks of the program.
  std::uint64_t arena_bytes = 0;      ///< Intermediate tensors.
  std::uint64_t workspace_bytes = 0;  ///< The kernels' scratch space.
  std::vector<std::string> notes;     ///< For example, that a matrix core failed its self-check.
};

/// One output of one run: a tensor, unless the model makes it a sequence or leaves it absent.
class CLINFER_API network_output {
 public:
  using value = std::variant<std::monostate, memory, std::vector<memory>>;

  network_output(value result, event done) : value_(std::move(result)), event_(std::move(done)) {}

  bool is_sequence() const { return std::holds_alternative<std::vector<memory>>(value_); }
  bool is_absent() const { return std::holds_alternative<std::monostate>(value_); }

  /// Waits for the run, and throws as `event::wait` does. No later run overwrites the result while it is
  /// held.
  memory get_memory() const;
  /// The same for a sequence.
  std::vector<memory> get_sequence() const;
  /// Does not wait. Networks and pointers do so for themselves; the application's own kernels need the event.
  memory get_pending_memory() const;
  event get_event() const { return event_; }

 private:
  value value_;
  event event_;
};

/// How a run stores an output in the user's memory: with =, +=, -=, *= or /=.
enum class saver : std::uint8_t { assign, plus, minus, mul, div };

struct network_options {
  /// Whether events record the time of each launch, which slows a run a little.
  bool profiling = false;
  /// The application's queue, on which runs then take their turn among its other work. An OpenCL queue must
  /// work in order, and is retained. A stream must outlive the network.
  std::optional<native_queue> queue{};
  /// Called some ten times a second while a `loop` runs, on the thread of `execute`. If it returns false,
  /// that throws `cancelled`, and the network stays usable.
  std::function<bool()> on_loop{};
};

/// One running instance of a program, with its own queue and arena. Use it from one thread at a time.
/// Its destructor waits for the queue.
class CLINFER_API network {
 public:
  explicit network(const program& compiled, const network_options& options = {});
  network(const engine& device, const topology& description, const build_options& options = {})
      : network(program(device, description, options)) {}
  network(network&& other) noexcept;
  network& operator=(network&& other) noexcept;
  ~network();

  /// Memory of this network's engine is used in place, by every run until it is replaced.
  /// Other memory is copied now, beside a run that is still under way. Type and shape must fit the input;
  /// format and padding are free.
  void set_input_data(const primitive_id& id, const memory& data);
  /// The same for an input that is a sequence.
  void set_input_sequence(const primitive_id& id, const std::vector<memory>& tensors);
  /// Takes an input's data away. An optional input is then absent.
  void reset_input_data(const primitive_id& id);
  /// Has every later run write an output into `destination`, in its format. It must belong to this network's
  /// engine, have the output's type and shape, and be bound to nothing else in this network.
  /// A saver other than `assign` computes as `eltwise` does, and leaves the margins alone. Nodes that read
  /// the output still see it as it was computed.
  void set_output_memory(const primitive_id& id, const memory& destination, saver how = saver::assign);
  /// Undoes that: later runs give memory of the network's own again.
  void reset_output_memory(const primitive_id& id);

  /// Gives all state its first value again: zeros, and no length. `set_input_data` gives one any other value.
  void reset_state();
  /// The length of the state that grows, such as a decoder's past. The longest, if they differ.
  std::int64_t get_state_length() const;
  /// Forgets all of that beyond a length.
  void trim_state(std::int64_t length);
  /// Makes room for it to grow to a length without moving.
  void reserve_state(std::int64_t length);
  /// Gives each batch item the state of the item that is listed for it, as a beam search needs. The batch is
  /// the first axis, and may change its size.
  void reorder_state(const std::vector<std::int64_t>& items);
  /// Waits for the runs, and copies one state to the host.
  memory get_state(const primitive_id& input);

  /// Builds the fastest kernels for the present inputs, with their sizes baked in, and allocates. An input of
  /// fixed shape needs no data yet. Results are the same to the bit with or without it.
  void prepare();
  /// Builds the kernels that take sizes as arguments, and so serve other shapes than the present ones too.
  /// `execute` does that when it first needs them.
  void prepare_for_any_shape();
  /// Starts a run and returns without waiting for it. The device first waits for `dependencies`; for those of
  /// another engine, this call does. A new shape seldom needs new kernels. Where a shape, a branch or a loop
  /// depends on computed values, it waits for those.
  std::map<primitive_id, network_output> execute(const std::vector<event>& dependencies = {});

  /// Prepares, and describes the plan.
  plan_info get_plan_info();
  /// As `plan_info::notes`, but of the plan that `execute` would take.
  std::vector<std::string> get_notes();
  program get_program() const;

 private:
  friend struct detail::access;
  std::unique_ptr<detail::network_state> state_;
};

}  // namespace clinfer
