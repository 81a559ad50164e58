// Darknet's detector.
#include "bindings.hpp"
#include "core/errors.hpp"

namespace clinfer::python {
namespace {

using namespace nb::literals;
using pixel_array = nb::ndarray<const std::uint8_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

pixel_format format_of(std::size_t channels, bool is_bgr) {
  if (channels == 1) return pixel_format::grey;
  if (channels == 3) return is_bgr ? pixel_format::bgr : pixel_format::rgb;
  require(channels == 4, "an image has 1, 3 or 4 channels on its last axis, not {}", channels);
  return is_bgr ? pixel_format::bgra : pixel_format::rgba;
}

std::vector<std::vector<detection>> detect_in(detector& finder, const std::vector<pixel_array>& images,
                                              bool is_bgr, float threshold, float iou_threshold,
                                              std::optional<bool> letterbox, bool class_agnostic) {
  std::vector<image_view> views;
  views.reserve(images.size());
  for (const pixel_array& image : images) {
    views.push_back(
        {{image.data(), image.size()}, image.shape(1), image.shape(0), format_of(image.shape(2), is_bgr)});
  }
  return finder.detect(views, {threshold, iou_threshold, letterbox, class_agnostic});
}

}  // namespace

void bind_detecting(nb::module_& module) {
  nb::class_<detection>(module, "Detection")
      .def_ro("class_id", &detection::class_id)
      .def_ro("score", &detection::score)
      .def_ro("cx", &detection::cx)
      .def_ro("cy", &detection::cy)
      .def_ro("w", &detection::w)
      .def_ro("h", &detection::h);
  nb::class_<detector>(module, "Detector")
      .def(
          "__init__",
          [](detector* self, const engine& device, const model_package& model, const build_options& options) {
            new (self) detector(device, model, interruptible(options));
          },
          "device"_a, "model"_a, "options"_a, without_gil())
      .def("detect", detect_in, "images"_a, "is_bgr"_a, "threshold"_a, "iou_threshold"_a,
           "letterbox"_a.none(), "class_agnostic"_a, without_gil());
  module.def(
      "load_darknet",
      [](const std::filesystem::path& cfg, const std::optional<std::filesystem::path>& weights,
         std::int64_t width,
         std::int64_t height) { return load_darknet(cfg, weights.value_or(""), {width, height}); },
      "cfg"_a, "weights"_a.none(), "width"_a, "height"_a, without_gil());
}

}  // namespace clinfer::python
