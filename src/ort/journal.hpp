// What ran where, for the session's log and for the file that the option `report` names.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "clinfer/engine.hpp"
#include "ort/api.hpp"

namespace clinfer::ort {

struct left_node {
  std::string name;
  std::string operation;
  std::string reason;

  auto operator<=>(const left_node&) const = default;
};

// Any thread may use it.
class journal {
 public:
  journal(const OrtLogger& logger, std::filesystem::path report);

  void inform(const std::string& message) const;
  void warn(const std::string& message) const;

  void set_device(const device_info& device);
  // ONNX Runtime may offer a graph several times, and the last answer holds.
  void set_left(Ort::ConstGraph graph, std::vector<left_node> nodes);
  // A part takes in its nodes' subgraphs whole.
  void forget_subgraphs(Ort::ConstGraph part);
  // Gives the part's number.
  std::size_t add_part(std::size_t node_count);
  void add_fallback(std::size_t part, const std::string& reason);

 private:
  void log(OrtLoggingLevel level, const std::string& message) const;
  void write_report() const;

  const OrtLogger& logger_;
  std::filesystem::path report_;
  std::mutex mutex_;
  device_info device_;
  std::map<std::string, std::vector<left_node>> left_;  // By graph.
  std::size_t parts_ = 0;
  std::size_t claimed_ = 0;
  std::vector<std::string> fallbacks_;
};

}  // namespace clinfer::ort
