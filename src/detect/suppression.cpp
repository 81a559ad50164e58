#include "detect/suppression.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/errors.hpp"

namespace clinfer::detect {
namespace {

// Two intervals, each given by its centre and length.
struct interval_pair {
  interval_pair(float centre, float length, float other_centre, float other_length)
      : distance(std::abs(centre - other_centre)),
        hull(std::max({length, other_length, distance + (length + other_length) / 2})),
        shared(std::max(length + other_length - hull, 0.0F)) {}

  float distance;
  float hull;
  float shared;
};

float overlap(const detection& one, const detection& other, std::optional<float> distance_exponent) {
  const interval_pair x(one.cx, one.w, other.cx, other.w);
  const interval_pair y(one.cy, one.h, other.cy, other.h);
  const float intersection = x.shared * y.shared;
  if (!(intersection > 0)) return 0;
  const float share = std::min(intersection / (one.w * one.h + other.w * other.h - intersection), 1.0F);
  if (!distance_exponent) return share;
  const float apart =
      (x.distance * x.distance + y.distance * y.distance) / (x.hull * x.hull + y.hull * y.hull);
  return share - std::pow(apart, *distance_exponent);
}

struct contender {
  std::size_t index;
  detection box;  // Its score decides the order.
};

contender contender_at(const candidates& found, std::size_t index, std::size_t class_id, float score) {
  const std::span<const float> box = found.boxes.subspan(4 * index, 4);
  require(std::ranges::all_of(box, [](float number) { return std::isfinite(number); }),
          "the network gave a box that is not finite; its weights are damaged, or overflow its precision");
  return {index, on_image({class_id, score, box[0], box[1], box[2], box[3]}, found.covered)};
}

std::vector<contender> survivors(std::vector<contender> all, float limit,
                                 std::optional<float> distance_exponent) {
  std::ranges::stable_sort(all, std::greater{}, [](const contender& each) { return each.box.score; });
  std::vector<contender> kept;
  for (const contender& next : all) {
    const auto hides = [&](const contender& better) {
      return overlap(better.box, next.box, distance_exponent) > limit;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(next);
  }
  return kept;
}

// Which candidates outlast the others when all compete, whatever their classes.
std::vector<bool> strongest_objects(const candidates& found, const detect_options& options) {
  std::vector<contender> all;
  for (std::size_t index = 0; index < found.objectness.size(); ++index) {
    const float objectness = found.objectness[index];
    if (objectness > options.threshold) all.push_back(contender_at(found, index, 0, objectness));
  }
  std::vector<bool> is_kept(found.objectness.size());
  for (const contender& each : survivors(std::move(all), options.iou_threshold, std::nullopt))
    is_kept[each.index] = true;
  return is_kept;
}

}  // namespace

std::vector<detection> suppress(const candidates& found, const detect_options& options,
                                std::optional<float> distance_exponent) {
  require(std::ranges::none_of(found.scores, [](float score) { return std::isnan(score); }),
          "the network gave a score that is NaN; its weights are damaged, or overflow its precision");
  const std::size_t count = found.objectness.size();
  const std::size_t classes = found.scores.size() / count;
  const std::vector<bool> takes_part =
      options.class_agnostic ? strongest_objects(found, options) : std::vector(count, true);

  std::vector<std::vector<contender>> by_class(classes);
  for (std::size_t index = 0; index < count; ++index) {
    if (!takes_part[index]) continue;
    for (std::size_t class_id = 0; class_id < classes; ++class_id) {
      const float score = found.scores[index * classes + class_id];
      if (score > options.threshold)
        by_class[class_id].push_back(contender_at(found, index, class_id, score));
    }
  }
  std::vector<detection> result;
  for (std::vector<contender>& rivals : by_class) {
    for (const contender& each : survivors(std::move(rivals), options.iou_threshold, distance_exponent))
      result.push_back(each.box);
  }
  std::ranges::stable_sort(result, std::greater{}, &detection::score);
  return result;
}

}  // namespace clinfer::detect
