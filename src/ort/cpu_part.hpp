// A part in a session of its own on ONNX Runtime's CPU provider. A claim cannot be withdrawn, so this runs
// what clinfer refuses only once it knows the shapes or the values, or cannot run on this device.
#pragma once

#include <vector>

#include "ort/api.hpp"
#include "ort/call.hpp"
#include "ort/part_model.hpp"

namespace clinfer::ort {

class cpu_part {
 public:
  // `model` must outlive it. The constants are taken from the call.
  cpu_part(const part_model& model, const call& first);

  // Any thread may call it.
  void run(const call& tensors);

 private:
  const part_model& model_;
  host_tensors constants_;
  Ort::Env environment_;  // The application's, as a process has only one.
  Ort::Session session_{nullptr};
};

}  // namespace clinfer::ort
