// Times the selector's best configs for every product of a model, as they run in the network, and prints one
// CSV row for each. The cost model is fitted to such rows. A chain's row has the sizes of its first product.
//
//   clinfer_sweep MODEL f32|f16 BATCH FIRST_RANK END_RANK [RANK_STEP [LOCK_FILE]]
//
// Building takes far longer than timing. So several processes can share the ranks, and take turns on the
// device through a lock file.
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "clinfer/clinfer.hpp"
#include "core/memory_state.hpp"
#include "kernels/families/product_problem.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {
namespace {

struct choice {
  kernels::product_problem problem;
  kernel_options options;
  bool is_new;  // False where a problem has fewer configs than the rank.
};

// Symbolic dimensions take the batch size; integers are ones, which suits token ids and masks alike.
memory random_input(const input_layout& declared, std::int64_t batch_size) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(declared.shape.size());
  for (const dimension& each : declared.shape) sizes.push_back(each.is_symbolic ? batch_size : each.size);
  host_tensor values(declared.data_type, tensor(sizes));
  std::minstd_rand generator;
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (std::int64_t index = 0; index < values.count(); ++index) {
    values.set_real(index, data_type_traits::is_floating_point(values.type()) ? uniform(generator) : 1);
  }
  return to_memory(values);
}

std::vector<double> median_microseconds(network& run) {
  constexpr std::size_t runs = 9;
  std::vector<std::vector<double>> samples(run.get_plan_info().steps.size());
  for (std::size_t count = 0; count < runs; ++count) {
    const auto intervals = run.execute().begin()->second.get_event().get_profiling_info();
    for (std::size_t step = 0; step < samples.size(); ++step) {
      samples[step].push_back(static_cast<double>(intervals[step].duration.count()) / 1e3);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[runs / 2]);
  }
  return medians;
}

void print_rows(std::span<const choice> choices, network& run, std::size_t rank) {
  const std::vector<double> times = median_microseconds(run);
  // Configs differ only in rounding, so a wrong one stands out in this column.
  double norm = 0;
  for (const double value : to_host_tensor(run.execute().begin()->second.get_memory()).reals())
    norm += value * value;

  const std::vector<step_info> steps = run.get_plan_info().steps;
  std::size_t step = 0;
  for (const auto& [problem, options, is_new] : choices) {
    while (steps.at(step).options != options || steps[step].operations == 0) ++step;
    if (is_new) {
      fmt::print("{},{},{},{},{},{},{},{},{},{},{},{:.2f},{:.6g}\n", step, rank,
                 data_type_traits::name(problem.product_type), problem.batches, problem.rows, problem.columns,
                 problem.taps, problem.features, problem.epilogue_bytes, steps[step].bytes,
                 to_string(options), times[step], std::sqrt(norm));
    }
    ++step;
  }
  std::fflush(stdout);
}

void sweep(const std::vector<std::string>& words) {
  const engine device;
  const topology model = load(words.at(0));
  const build_options options{.precision = words.at(1) == "f16" ? data_types::f16 : data_types::f32};
  const std::size_t step = words.size() > 5 ? std::stoul(words[5]) : 1;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock(
      words.size() > 6 ? std::fopen(words[6].c_str(), "w") : std::tmpfile(), std::fclose);
  if (!lock) throw invalid_input("the lock file cannot be opened");

  for (std::size_t rank = std::stoul(words.at(3)); rank < std::stoul(words.at(4)); rank += step) {
    std::vector<choice> choices;
    const auto choose = [&](const clinfer::step& work,
                            std::span<const kernels::candidate> all) -> std::size_t {
      const clinfer::step& product = work.producer ? *work.producer : work;
      if (work.attention || !product.anchor || !all.front().options.contains("core")) return 0;
      const bool exists = rank < all.size() &&
                          !traits_of(kernels::core_named(all[rank].options.at("core")).value()).is_library;
      choices.push_back({kernels::problem_of(product), all[exists ? rank : 0].options, exists});
      return exists ? rank : 0;
    };
    const program compiled = make_program(device, model, options, {.choose = choose});
    network run(compiled, {.profiling = true});
    for (const primitive_id& id : compiled.get_input_ids()) {
      run.set_input_data(id, random_input(compiled.get_input_layout(id), std::stol(words.at(2))));
    }
    run.prepare();
    flock(fileno(lock.get()), LOCK_EX);
    print_rows(choices, run, rank);
    flock(fileno(lock.get()), LOCK_UN);
  }
}

}  // namespace
}  // namespace clinfer

int main(int count, char** words) {
  try {
    std::puts("step,rank,type,batches,rows,columns,taps,features,epilogue_bytes,bytes,options,us,norm");
    clinfer::sweep({words + 1, words + count});
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "clinfer_sweep: %s\n", failure.what());
    return 1;
  }
  return 0;
}
