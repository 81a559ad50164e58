// The values that a network keeps from run to run. Each lies in the port of its input.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/network.hpp"
#include "runtime/run_outcome.hpp"

namespace clinfer {

// `which` is a place among the program's states. All work goes to the network's queue, in the order of the
// runs.
class state_keeper {
 public:
  explicit state_keeper(detail::network_state& owner);

  // Gives those that have no value their zeros, in the shapes that suit the present inputs.
  void fill_first_values();
  // Throws if a run that wrote any has failed. Adds those that may yet do so.
  void add_writers(std::vector<std::shared_ptr<run_outcome>>& sources) const;
  // Where a run is to write the next value. Unless it replaces the old one, that is the same buffer if it has
  // room.
  memory place_for_next(std::size_t which, const layout& description, state_step::kind change);
  // For a program that is cut. They are copied, as others may hold them too.
  void copy_next_values(std::span<const network_output::value> values);
  // Makes the next values the present ones, unless the program's hooks hold them still.
  void advance(const std::shared_ptr<run_outcome>& writer);

  void set(std::size_t which, const memory& data);
  void reset(std::size_t which);
  // On the host, as the model declares it.
  host_tensor read(std::size_t which);
  // The same for what the last run has written, while the values are held still.
  host_tensor read_next(std::size_t which) const;

  std::int64_t length() const;
  void trim(std::int64_t length);
  void reserve(std::int64_t length);
  void reorder(const std::vector<std::int64_t>& items);

 private:
  struct kept_state {
    bool has_value = false;
    std::shared_ptr<run_outcome> writer;  // Null if nothing can go wrong in that run.
    std::optional<memory> next;
    std::shared_ptr<backend::buffer> spare;
    bool wants_spare =
        false;  // Whether it has been reordered since the last run, as it likely will be again.
  };

  std::optional<memory>& value_of(std::size_t which) const;
  bool grows(std::size_t which) const;
  std::size_t room_for(std::size_t which, const layout& description) const;
  std::shared_ptr<backend::buffer> spare_for(std::size_t which, const layout& description);
  std::shared_ptr<backend::buffer> buffer_for(std::size_t which, const layout& description);
  void take_value(std::size_t which, const layout& description, std::shared_ptr<backend::buffer> buffer);
  void check_next(std::size_t which, const layout& description) const;
  void settle_repeatable_runs() const;
  std::optional<layout> reordered_layout(std::size_t which, const std::vector<std::int64_t>& items) const;
  void gather_items(std::size_t which, const layout& description, const memory& items);

  detail::network_state& owner_;
  const detail::program_state& program_;
  std::vector<kept_state> kept_;
  std::int64_t reserved_length_ = 0;
  std::map<data_types, network> gatherers_;  // By the type in which they move the bytes.
};

// Copies the elements of a dense tensor to the beginning of a buffer.
void copy_to_front(backend::queue& queue, const memory& source, backend::buffer& destination);

}  // namespace clinfer
