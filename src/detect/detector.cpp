#include <algorithm>

#include "clinfer/detect.hpp"
#include "core/errors.hpp"
#include "detect/images.hpp"
#include "detect/suppression.hpp"

namespace clinfer {
namespace {

program compile(const engine& device, const model_package& model, build_options options) {
  require(model.detection.classes > 0, "the model detects nothing: it has no [yolo] or [region] layer");
  options.outputs = {"boxes", "objectness", "scores"};
  program compiled(device, model.description, options);
  const input_layout& input = compiled.get_input_layout("image");
  require(input.shape.size() == 4 && (input.shape[1] == 1 || input.shape[1] == 3) &&
              input.shape[2].size > 0 && input.shape[3].size > 0,
          "the model takes {}; expected images of a fixed size with 1 or 3 channels", input.to_string());
  return compiled;
}

// A saved model can call any network a detector.
void check_results(const tensor& boxes, const tensor& objectness, const tensor& scores, std::int64_t images) {
  const std::int64_t count = objectness.rank() == 2 ? objectness[1] : 0;
  require(count > 0 && objectness[0] == images && boxes == tensor{images, count, 4} && scores.rank() == 3 &&
              scores[0] == images && scores[1] == count,
          "the model gives boxes of {1}, objectness of {2} and scores of {3}; expected {0}xNx4, {0}xN and "
          "{0}xNxCLASSES",
          images, boxes, objectness, scores);
}

// One of `count` equal parts.
template <class T>
std::span<T> part_of(const pointer<T>& all, std::size_t index, std::size_t count) {
  return {all.data() + index * (all.size() / count), all.size() / count};
}

std::vector<detect::coverage> paint_all(std::span<const image_view> images, const memory& input,
                                        bool letterbox) {
  const auto width = static_cast<std::size_t>(input.get_layout().size.spatial(0));
  const auto height = static_cast<std::size_t>(input.get_layout().size.spatial(1));
  const auto values = input.pointer<float>();
  std::vector<detect::coverage> covered;
  for (const image_view& image : images) {
    covered.push_back(
        detect::paint(image, {part_of(values, covered.size(), images.size()), width, height}, letterbox));
  }
  return covered;
}

}  // namespace

detector::detector(const engine& device, const model_package& model, const build_options& options)
    : network_(compile(device, model, options)),
      distance_exponent_(model.detection.distance_exponent),
      letterbox_(model.detection.letterbox) {}

std::vector<detection> detector::detect(const image_view& image, const detect_options& options) {
  return std::move(detect(std::span(&image, 1), options).front());
}

std::vector<std::vector<detection>> detector::detect(std::span<const image_view> images,
                                                     const detect_options& options) {
  require(options.threshold >= 0 && options.threshold <= 1, "threshold is {}; expected 0 to 1",
          options.threshold);
  require(options.iou_threshold >= 0 && options.iou_threshold <= 1, "iou_threshold is {}; expected 0 to 1",
          options.iou_threshold);
  if (images.empty()) return {};

  const std::vector<dimension> shape = network_.get_program().get_input_layout("image").shape;
  const memory input =
      memory::allocate({data_types::f32, {std::ssize(images), shape[1].size, shape[2].size, shape[3].size}});
  const auto covered = paint_all(images, input, options.letterbox.value_or(letterbox_));
  network_.set_input_data("image", input);

  const auto outputs = network_.execute();
  const auto size_of = [&](const primitive_id& id) { return outputs.at(id).get_memory().get_layout().size; };
  check_results(size_of("boxes"), size_of("objectness"), size_of("scores"), std::ssize(images));
  const auto boxes = outputs.at("boxes").get_memory().pointer<const float>();
  const auto objectness = outputs.at("objectness").get_memory().pointer<const float>();
  const auto scores = outputs.at("scores").get_memory().pointer<const float>();
  std::vector<std::vector<detection>> result;
  for (std::size_t item = 0; item < images.size(); ++item) {
    const auto part = [&](const pointer<const float>& all) { return part_of(all, item, images.size()); };
    result.push_back(detect::suppress({part(boxes), part(objectness), part(scores), covered[item]}, options,
                                      distance_exponent_));
  }
  return result;
}

}  // namespace clinfer
