// What a node yields while a graph is walked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "clinfer/memory.hpp"
#include "core/host_tensor.hpp"

namespace clinfer {

// A bit for each axis or element, the lowest for the first.
using place_mask = std::uint32_t;
inline constexpr place_mask all_places = ~place_mask{0};

// On the host, on a device, or on both.
struct run_tensor {
  data_types type;
  tensor shape;
  std::optional<host_tensor> elements{};
  std::optional<memory> remote{};
  // What may be otherwise the next time, so that plans should not bake it in.
  place_mask varying_axes = 0;
  place_mask varying_elements = all_places;
  std::uint64_t writer = 0;  // Which of a network's runs of segments gave it, from 1 on.
};
using shared_tensor = std::shared_ptr<run_tensor>;

shared_tensor on_host(const host_tensor& values, place_mask varying_elements = all_places);

// Immutable. Copies share their tensors, so that a loop adds to either end in constant time.
class run_sequence {
 public:
  // Throws if there are too many, or if their types differ.
  explicit run_sequence(std::span<const shared_tensor> tensors);

  std::span<const shared_tensor> tensors() const { return std::span(*tensors_).subspan(first_, size_); }
  // Positions count from the end if they are negative, and are checked.
  const shared_tensor& at(std::int64_t position) const { return tensors()[place_of(position, size_)]; }
  run_sequence inserted(std::int64_t position, shared_tensor added) const;
  run_sequence erased(std::int64_t position) const;

 private:
  std::size_t place_of(std::int64_t position, std::size_t places) const;
  void check_room_for(const run_tensor& added) const;
  void append(shared_tensor added);
  void prepend(shared_tensor added);

  std::shared_ptr<std::vector<shared_tensor>> tensors_ = std::make_shared<std::vector<shared_tensor>>();
  std::size_t first_ = 0;  // The places that no copy has taken yet are null.
  std::size_t size_ = 0;
};

struct run_value {
  // The last is for the results of a loop or a segment.
  std::variant<std::monostate, shared_tensor, run_sequence, std::vector<run_value>> held{};

  bool is_absent() const { return std::holds_alternative<std::monostate>(held); }
  // These two throw `invalid_input` if it is something else.
  const shared_tensor& as_tensor() const;
  const run_sequence& as_sequence() const;
};

}  // namespace clinfer
