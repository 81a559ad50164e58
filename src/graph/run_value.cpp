#include "graph/run_value.hpp"

#include <utility>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace clinfer {

shared_tensor on_host(const host_tensor& values, place_mask varying_elements) {
  return std::make_shared<run_tensor>(run_tensor{.type = values.type(),
                                                 .shape = values.shape(),
                                                 .elements = values,
                                                 .varying_elements = varying_elements});
}

run_sequence::run_sequence(std::span<const shared_tensor> tensors) {
  for (const shared_tensor& each : tensors) append(each);
}

run_sequence run_sequence::inserted(std::int64_t position, shared_tensor added) const {
  const std::size_t place = place_of(position, size_ + 1);
  if (place == 0 && size_ != 0) {
    run_sequence longer = *this;
    longer.prepend(std::move(added));
    return longer;
  }
  // No copy sees further than its own size.
  run_sequence result =
      place == size_ && first_ + size_ == tensors_->size() ? *this : run_sequence(tensors().first(place));
  result.append(std::move(added));
  for (const shared_tensor& each : tensors().subspan(place)) result.append(each);
  return result;
}

run_sequence run_sequence::erased(std::int64_t position) const {
  const std::size_t place = place_of(position, size_);
  run_sequence result(tensors().first(place));
  for (const shared_tensor& each : tensors().subspan(place + 1)) result.append(each);
  return result;
}

std::size_t run_sequence::place_of(std::int64_t position, std::size_t places) const {
  const std::int64_t place = position < 0 ? position + static_cast<std::int64_t>(size_) : position;
  require(place >= 0 && std::cmp_less(place, places),
          "position {} is out of range: the sequence has {} tensors", position, size_);
  return static_cast<std::size_t>(place);
}

void run_sequence::check_room_for(const run_tensor& added) const {
  require<unsupported>(size_ < limits::most_sequence_tensors, "the sequence grows past {} tensors",
                       limits::most_sequence_tensors);
  if (size_ != 0 && added.type != tensors().front()->type)
    fail("the sequence would hold both {} and {}", tensors().front()->type, added.type);
}

void run_sequence::append(shared_tensor added) {
  check_room_for(*added);
  tensors_->push_back(std::move(added));
  ++size_;
}

void run_sequence::prepend(shared_tensor added) {
  check_room_for(*added);
  if (first_ == 0 || (*tensors_)[first_ - 1] != nullptr) {
    auto roomy = std::make_shared<std::vector<shared_tensor>>(size_);
    roomy->insert(roomy->end(), tensors().begin(), tensors().end());
    tensors_ = std::move(roomy);
    first_ = size_;
  }
  (*tensors_)[--first_] = std::move(added);
  ++size_;
}

const shared_tensor& run_value::as_tensor() const {
  require(std::holds_alternative<shared_tensor>(held), "a tensor is needed, but the value is {}",
          is_absent() ? "absent" : "a sequence");
  return std::get<shared_tensor>(held);
}

const run_sequence& run_value::as_sequence() const {
  require(std::holds_alternative<run_sequence>(held), "a sequence is needed, but the value is {}",
          is_absent() ? "absent" : "a tensor");
  return std::get<run_sequence>(held);
}

}  // namespace clinfer
