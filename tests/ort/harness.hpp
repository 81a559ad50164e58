// Uses the plugin as a C++ application does. Expected values are those of ONNX Runtime's CPU provider.
#pragma once

#define ORT_API_MANUAL_INIT
#include <gmock/gmock.h>
#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "import/onnx_writer.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test::onnx {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using settings = std::unordered_map<std::string, std::string>;

inline constexpr const char* usual_provider = "ClinferExecutionProvider";
inline constexpr const char* binding_provider = "ClinferIoBindingExecutionProvider";
inline constexpr std::int64_t width = 64;

struct array {
  integers shape;
  std::variant<std::vector<float>, integers, std::vector<std::uint8_t>> elements;  // Bytes are truth values.

  // It refers to the elements.
  Ort::Value value() const;
};
using feeds = std::map<std::string, array>;

array rows(std::int64_t count, int seed = 0);
array truth(bool value);
std::vector<float> floats_in(Ort::ConstValue result);

inline auto is_near(const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(1e-3F), expected);
}

// From "x", of any number of rows, to "y". It has the square matrix "w".
model with_weights(names nodes);
// A product by "w".
model product();
// Two products, and between them nodes on strings.
model two_parts();
// A product by "w", and then an If on "c" whose branches each have other weights under one name.
model with_inner_weights();
// An attribute. Unlike clinfer, ONNX Runtime wants its graph to have a name.
std::string named_graph(const std::string& name, const names& nodes, const names& outputs,
                        const names& inputs = {}, const names& constants = {});

// The plugin is registered with it.
Ort::Env& environment();
void register_plugin();
// Whether ONNX Runtime is this release or a later one, as in 27 for 1.27.
bool runtime_is_from(int release);
std::vector<Ort::ConstEpDevice> devices_of(const std::string& provider);

struct session_setup {
  settings options{};
  settings config{};
  names providers{usual_provider};
};

class session {
 public:
  // Of a model's bytes, or of its file.
  explicit session(const std::variant<std::string, std::filesystem::path>& source, session_setup setup = {});
  explicit session(const model& source, const session_setup& setup = {}) : session(source.bytes(), setup) {}

  // Gives "y".
  std::vector<float> run(const feeds& inputs);
  Ort::Session& handle() { return session_; }
  nlohmann::json report() const;
  // As in "Cast: the reason".
  names left() const;
  const std::string& log() const { return log_; }

 private:
  scratch_folder folder_;
  std::string log_;
  Ort::Session session_{nullptr};
};

std::vector<float> on_cpu(const model& source, const feeds& inputs);
// The results are the CPU provider's, though no part has run on that.
void expect_runs(session& tested, const model& source, const feeds& inputs);

template <class Action>
std::pair<OrtErrorCode, std::string> status_from(Action action) {
  try {
    action();
  } catch (const Ort::Exception& fault) {
    return {fault.GetOrtErrorCode(), fault.what()};
  }
  return {ORT_OK, ""};
}

}  // namespace clinfer::test::onnx
