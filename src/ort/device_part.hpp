// A part on clinfer's device. It is compiled by its first call, because only that tells all ranks, and
// because ONNX Runtime may yet make it a member of a larger part.
#pragma once

#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/network.hpp"
#include "ort/call.hpp"
#include "ort/journal.hpp"
#include "ort/part_model.hpp"

namespace clinfer::ort {

class device_part {
 public:
  // `model` and `notes` must outlive it.
  device_part(engine device, const part_model& model, const journal& notes);

  // Gives the outputs in the order of their ports. Any thread may call it.
  std::vector<memory> run(const call& tensors);

 private:
  using signature = std::vector<std::int64_t>;  // The rank and the sizes of each input.

  // A program for inputs of certain ranks.
  struct version {
    std::vector<declaration> inputs;
    std::optional<program> compiled{};
    std::vector<data_types> types{};
    std::list<network> idle{};
    // Failures that would only recur are thrown again without the work.
    std::exception_ptr failure{};
    std::map<signature, std::exception_ptr> failed_shapes{};
    bool has_run = false;
  };

  version& version_for(const call& tensors, std::span<const tensor_view> inputs);
  std::vector<memory> execute(network& runner, const version& chosen, const call& tensors,
                              std::span<const tensor_view> inputs) const;
  void remember_failure(version& chosen, std::span<const tensor_view> inputs);
  void tell_of_first_run(network& runner) const;

  engine device_;
  const part_model& model_;
  const journal& notes_;
  std::mutex mutex_;
  std::list<version> versions_;
};

}  // namespace clinfer::ort
