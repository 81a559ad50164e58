// Builds an edge detector from two primitives, and runs it on a small image.
#include <array>
#include <clinfer/clinfer.hpp>
#include <iostream>

using namespace clinfer;

int main() try {
  const std::array<float, 2> difference{-1, 1};
  const memory weights =
      memory::attach({data_types::f32, {1, 1, 1, 2}}, difference.data(), difference.size());

  topology net;
  auto x = net.input("image", {data_types::f32, {"batch", 1, 1, 6}});
  x = net.add("slope", convolution{}, {x, net.data("weights", weights)});
  net.add("edges", activation{activation_func::abs}, {x});

  const std::array<float, 6> pixels{0, 0, 9, 9, 2, 2};
  network run(engine(), net);
  run.set_input_data("image", memory::attach({data_types::f32, {1, 1, 1, 6}}, pixels.data(), pixels.size()));
  const memory edges = run.execute().at("edges").get_memory();

  for (const float strength : edges.pointer<const float>()) std::cout << strength << ' ';
  std::cout << "in " << run.get_plan_info().steps.size() << " launch\n";
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
