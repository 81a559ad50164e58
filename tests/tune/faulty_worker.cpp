// A worker for the tuner with faults in some candidates: faulty_worker [hang|crash|wrong OPTIONS]...
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

#include "support/faults.hpp"
#include "tune/tune.hpp"

int main(int count, char** arguments) {
  using namespace clinfer;
  std::map<std::string, std::string> faults;
  for (int index = 1; index + 1 < count; index += 2) faults[arguments[index + 1]] = arguments[index];

  tuner::serve_with({.tamper = [&](const step_info& step, kernel_launch& launch) {
    const std::string fault = faults[to_string(step.options)];
    if (fault == "hang") pause();
    if (fault == "crash") std::abort();
    if (fault == "wrong") test::skip_first_group(launch);
  }});
}
