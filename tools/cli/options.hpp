// What the command line asks for.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "clinfer/detect.hpp"
#include "clinfer/engine.hpp"
#include "clinfer/program.hpp"
#include "image.hpp"

namespace clinfer::cli {

struct options {
  bool json = false;

  std::filesystem::path model;
  std::filesystem::path weights;
  std::string device;
  engine_configuration engine;
  build_options build;

  std::vector<std::string> inputs;  // [NAME=]FILE
  std::vector<std::string> shapes;  // [NAME=]1x3x224x224
  image_options image;
  std::filesystem::path output_folder;

  std::size_t top = 0;
  std::filesystem::path labels;

  std::filesystem::path picture;
  std::filesystem::path drawing;
  detect_options detection;

  int warmup = 10;
  int runs = 50;
  bool profile = false;
};

}  // namespace clinfer::cli
