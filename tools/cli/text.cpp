#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "reports.hpp"

namespace clinfer::cli {
namespace {

using row = std::vector<std::string>;

// `alignments` has '<' or '>' for each column.
std::string table(std::string_view alignments, const std::vector<row>& rows) {
  std::vector<std::size_t> widths(alignments.size());
  for (const row& cells : rows) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      widths[column] = std::max(widths[column], cells[column].size());
    }
  }
  std::string text;
  for (const row& cells : rows) {
    std::string line;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      line += alignments[column] == '<' ? fmt::format("{:<{}}  ", cells[column], widths[column])
                                        : fmt::format("{:>{}}  ", cells[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += fmt::format("{}{}", text.empty() ? "" : ", ", word);
  return text;
}

std::string byte_size(std::uint64_t count) {
  const auto bytes = static_cast<double>(count);
  if (bytes >= 1e9) return fmt::format("{:.1f} GB", bytes / 1e9);
  if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
  return bytes >= 1e3 ? fmt::format("{:.1f} kB", bytes / 1e3) : fmt::format("{} B", count);
}

std::string type_and_shape(const layout& description) {
  return fmt::format("{} {}", data_type_traits::name(description.data_type), description.size.to_string());
}

std::string describe(const device_list& found) {
  std::string text;
  for (const device_info& device : found.devices) {
    text += fmt::format("{}  {} ({})\n", device.id, device.name, name_of(device.type));
    text += table(
        "<<<", {{"", "driver", fmt::format("{}, {}", device.vendor, device.driver)},
                {"", "compute",
                 fmt::format("{} units at {} MHz, work-groups of up to {}", device.compute_units,
                             device.clock_mhz, device.max_work_group_size)},
                {"", "memory",
                 fmt::format("{}, {} in one buffer, {} local", byte_size(device.global_memory_bytes),
                             byte_size(device.max_allocation_bytes), byte_size(device.local_memory_bytes))},
                {"", "matrix cores", device.matrix_cores.empty() ? "none" : joined(device.matrix_cores)}});
  }
  return found.devices.empty() ? "No devices.\n" : text;
}

std::string describe(const std::vector<prediction>& classes) {
  std::vector<row> rows;
  rows.reserve(classes.size());
  for (const auto& [class_id, label, probability] : classes) {
    rows.push_back({std::to_string(class_id), label, fmt::format("{:.4f}", probability)});
  }
  return table("><>", rows);
}

std::string describe(const output_report& output) {
  row values;
  for (const double value : output.first_values) values.push_back(fmt::format("{:g}", value));
  if (std::ssize(values) < output.description.count()) values.emplace_back("...");
  return fmt::format("{}: {} [{}]{}\n", output.name, type_and_shape(output.description), joined(values),
                     output.file.empty() ? "" : " -> " + output.file.string());
}

std::string describe(const run_report& run) {
  std::string text;
  for (std::size_t item = 0; item < run.top.size(); ++item) {
    if (run.top.size() > 1) text += fmt::format("item {}:\n", item);
    text += describe(run.top[item]);
  }
  if (!run.top.empty()) return text;
  for (const output_report& output : run.outputs) text += describe(output);
  return text;
}

std::string describe(const detect_report& detected) {
  if (detected.found.empty()) return "No detections.\n";
  std::vector<row> rows{{"class", "label", "score", "cx", "cy", "w", "h"}};
  for (const detection& box : detected.found) {
    row& cells = rows.emplace_back(row{std::to_string(box.class_id), detected.name_of(box)});
    for (const float number : {box.score, box.cx, box.cy, box.w, box.h})
      cells.push_back(fmt::format("{:.4f}", number));
  }
  return table("><>>>>>", rows);
}

std::vector<row> summarise(const plan_report& built) {
  const plan_info& plan = built.plan;
  std::vector<row> rows{{"device", fmt::format("{} ({})", built.device.name, built.device.id)},
                        {"precision", std::string(data_type_traits::name(built.precision))}};
  for (const auto& [name, shape] : plan.inputs)
    rows.push_back({"input", name + ": " + type_and_shape(shape)});
  for (const auto& [name, shape] : plan.outputs)
    rows.push_back({"output", name + ": " + type_and_shape(shape)});
  rows.push_back({"launches", std::to_string(plan.steps.size())});
  rows.push_back({"memory", fmt::format("weights {}, arena {}, workspace {}", byte_size(plan.weight_bytes),
                                        byte_size(plan.arena_bytes), byte_size(plan.workspace_bytes))});
  for (const std::string& note : plan.notes) rows.push_back({"note", note});
  return rows;
}

std::string describe(const plan_report& built) {
  std::vector<row> steps{{"step", "kernel", "type", "format", "shape", "nodes"}};
  for (const step_info& step : built.plan.steps) {
    steps.push_back({std::to_string(steps.size()), step.kernel,
                     std::string(data_type_traits::name(step.compute_type)), step.format,
                     step.shape.to_string(), joined(step.nodes)});
  }
  return table("><<<<<", steps) + '\n' + table("<<", summarise(built));
}

std::string profile_table(const bench_report& bench) {
  const double total = std::accumulate(bench.step_ms.begin(), bench.step_ms.end(), 0.0);
  std::vector<row> rows{{"step", "ms", "share", "GFLOP/s", "GB/s", "kernel", "shape", "first node"}};
  for (std::size_t index = 0; index < bench.step_ms.size(); ++index) {
    const step_info& step = bench.plan.steps[index];
    const double milliseconds = bench.step_ms[index];
    rows.push_back({std::to_string(index + 1), fmt::format("{:.4f}", milliseconds),
                    fmt::format("{:.1f}%", total > 0 ? 100 * milliseconds / total : 0),
                    fmt::format("{:.1f}", giga_rate(step.operations, milliseconds)),
                    fmt::format("{:.1f}", giga_rate(step.bytes, milliseconds)), step.kernel,
                    step.shape.to_string(), step.nodes.empty() ? "" : step.nodes.front()});
  }
  rows.push_back({"all", fmt::format("{:.4f}", total)});
  return table(">>>>><<<", rows) + '\n';
}

std::string describe(const bench_report& bench) {
  std::vector<row> rows = summarise(bench);
  rows.push_back({"allocated", byte_size(bench.statistics.device_bytes)});
  rows.push_back({"load", fmt::format("{:.0f} ms", bench.load_ms)});
  rows.push_back({"build", fmt::format("{:.0f} ms ({} kernels built, {} from the cache)", bench.build_ms,
                                       bench.statistics.kernels_built, bench.statistics.kernels_cached)});
  rows.push_back({"median", fmt::format("{:.3f} ms ({} runs, from {:.3f} to {:.3f})", bench.median_ms,
                                        bench.runs, bench.min_ms, bench.max_ms)});
  rows.push_back({"host to host", fmt::format("{:.3f} ms", bench.host_to_host_ms)});
  return (bench.step_ms.empty() ? "" : profile_table(bench)) + table("<<", rows);
}

}  // namespace

std::string_view name_of(device_type type) {
  if (type == device_type::gpu) return "gpu";
  return type == device_type::cpu ? "cpu" : "accelerator";
}

std::string to_text(const report& findings) {
  return std::visit([](const auto& each) { return describe(each); }, findings);
}

}  // namespace clinfer::cli
