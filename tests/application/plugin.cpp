// An application's plug-in that uses clinfer. It ends with a run under way.
#include "application/models.hpp"

extern "C" [[gnu::visibility("default")]] bool run_a_model() {
  using namespace clinfer;
  static network run(test::fresh_engine(), test::two_layers());
  const bool is_right = test::result_of(run, test::on_host({1, 2}, {1, 1})) == test::floats{22, 32};
  run.execute();
  return is_right;
}
