// Writes small OpenVINO models in memory.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace clinfer::test {

// Layers are called "n" and their id. Their outputs' port ids start at 7, and other layers read the first.
class ir_writer {
 public:
  int add(const std::string& type, const std::string& attributes = "", const std::vector<int>& inputs = {},
          int opset = 1, int outputs = 1) {
    layers_ += fmt::format(R"(<layer id="{0}" name="n{0}" type="{1}" version="opset{2}"><data {3}/><input>)",
                           count_, type, opset, attributes);
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      layers_ += fmt::format(R"(<port id="{}">{}</port>)", index, dimensions_[inputs[index]]);
      edges_ += fmt::format(R"(<edge from-layer="{}" from-port="7" to-layer="{}" to-port="{}"/>)",
                            inputs[index], count_, index);
    }
    layers_ += "</input><output>";
    for (int output = 0; output < outputs; ++output) layers_ += fmt::format(R"(<port id="{}"/>)", 7 + output);
    layers_ += "</output></layer>\n";
    return count_++;
  }

  int parameter(const std::string& shape, const std::string& type = "f32") {
    return add("Parameter", fmt::format(R"(shape="{}" element_type="{}")", shape, type));
  }

  // One byte lies before each constant, so that few are aligned.
  template <class Element>
  int constant(const std::string& type, const std::vector<Element>& values, const std::string& shape) {
    const std::size_t size = values.size() * sizeof(Element);
    weights_.append(1, '\0').append(reinterpret_cast<const char*>(values.data()), size);
    return add("Const", fmt::format(R"(element_type="{}" shape="{}" offset="{}" size="{}")", type, shape,
                                    weights_.size() - size, size));
  }

  template <class Element>
  int constant(const std::string& type, const std::vector<Element>& values) {
    return constant(type, values, std::to_string(values.size()));
  }

  // Its later readers note this dimension after any earlier ones.
  void declare(int layer, std::int64_t size) { dimensions_[layer] += fmt::format("<dim>{}</dim>", size); }

  ir_writer& result(int source) {
    add("Result", "", {source}, 1, 0);
    return *this;
  }

  std::string xml() const {
    return fmt::format("<net version=\"11\">\n<layers>\n{}</layers>\n<edges>{}</edges>\n</net>", layers_,
                       edges_);
  }
  const std::string& weights() const { return weights_; }

 private:
  std::string layers_;
  std::string edges_;
  std::string weights_;
  std::map<int, std::string> dimensions_;
  int count_ = 0;
};

}  // namespace clinfer::test
