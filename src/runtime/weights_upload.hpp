// Packs a program's weights and sends them to the device, piece by piece and on all cores.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "clinfer/program.hpp"
#include "device/engine_state.hpp"
#include "passes/pipeline.hpp"

namespace clinfer {

class weights_uploader {
 public:
  using progress_callback = std::function<bool(const build_progress&)>;

  // The constants of `network` give the total that `on_progress` hears.
  weights_uploader(detail::engine_state& device, const graph& network, progress_callback on_progress);

  // As `passes::weights_sink` describes. Throws `cancelled`.
  std::shared_ptr<backend::buffer> upload(const passes::packed_weights& packed, std::int64_t size,
                                          const host_tensor& values);
  void finish();

 private:
  void report(std::size_t done) const;

  detail::engine_state& device_;
  progress_callback on_progress_;
  std::size_t total_ = 0;
  std::size_t done_ = 0;
};

}  // namespace clinfer
