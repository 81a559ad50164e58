// Showing detections in their picture.
#pragma once

#include <filesystem>

#include "image.hpp"
#include "reports.hpp"

namespace clinfer::cli {

// Each box in its class's colour, with its name and score.
void draw_boxes(picture& image, const detect_report& detected);
void save_png(const std::filesystem::path& file, const picture& image);

}  // namespace clinfer::cli
