#include "backends/opencl/ptx_convoy.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <regex>
#include <string_view>
#include <vector>

#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::string_view entry_mark = ".entry ";

constexpr std::string_view convoy_pattern = R"ptx({header}
.entry {entry}({parameters})
.reqntid {group_size}, 1, 1
{{
  .shared .align {local_alignment} .b8 convoy_local[{local_bytes}];
  .reg .pred %convoy_test, %convoy_idle;
  .reg .b32 %convoy_item, %convoy_group, %convoy_count, %convoy_ahead, %convoy_last;
  .reg .b32 %convoy_before, %convoy_start, %convoy_end;
  .reg .b64 %convoy_counters;
  ld.param.u64 %convoy_counters, [{counters}];
  mov.u32 %convoy_item, %tid.x;
  mov.u32 %convoy_group, %ctaid.x;
  setp.ne.u32 %convoy_idle, %convoy_item, 0;
  mov.u32 %convoy_start, 0;
  mov.u32 %convoy_end, 0;
{members}
  ret;
}}
.metadata_section {{

.metadata 0 {{
	"cl_kernel_attributes",
	"{entry}",
	"reqd_work_group_size({group_size},1,1)"
}}

}} // end of .metadata_section
)ptx";

// The body's braces keep its registers and labels to itself. A warp that the member has no use for leaves at
// once, and barriers do not wait for it.
constexpr std::string_view member_pattern = R"ptx(
  mov.u32 %convoy_before, %convoy_start;
  mov.u32 %convoy_start, %convoy_end;
  ld.param.u32 %convoy_end, [{end}];
  setp.ge.u32 %convoy_test, %convoy_group, %convoy_end;
  @%convoy_test bra.uni convoy_past_{index};
  setp.ge.u32 %convoy_test, %convoy_item, {group_size};
  @%convoy_test ret;
  sub.u32 %convoy_group, %convoy_group, %convoy_start;
{wait}
  {body}
convoy_done_{index}:
{report}
  ret;
convoy_past_{index}:
)ptx";

// The increment of the last to pass takes the counter back to 0.
constexpr std::string_view wait_pattern = R"ptx(
  @%convoy_idle bra convoy_go_{index};
  sub.u32 %convoy_ahead, %convoy_start, %convoy_before;
  sub.u32 %convoy_last, %convoy_end, %convoy_before;
  sub.u32 %convoy_last, %convoy_last, 1;
convoy_wait_{index}:
  ld.acquire.gpu.global.u32 %convoy_count, [%convoy_counters+{counter}];
  setp.lt.u32 %convoy_test, %convoy_count, %convoy_ahead;
  @%convoy_test bra convoy_wait_{index};
  red.relaxed.gpu.global.inc.u32 [%convoy_counters+{counter}], %convoy_last;
convoy_go_{index}:
  bar.warp.sync -1;
  barrier.sync 1;
)ptx";

constexpr std::string_view report_pattern = R"ptx(
  barrier.sync 1;
  @%convoy_idle ret;
  red.release.gpu.global.add.u32 [%convoy_counters+{counter}], 1;
)ptx";

struct local_array {
  std::string declaration{};
  std::string name{};
  int alignment = 4;
  int bytes = 4;
};

struct ptx_kernel {
  std::string header;
  std::string parameters;
  std::size_t parameter_count = 0;
  std::string body;  // With its braces.
  local_array largest_local{};
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != nowhere;
}

// Leaves it where it only starts a longer name.
void replace_word(std::string& text, std::string_view old, std::string_view replacement) {
  std::string result;
  std::size_t copied = 0;
  for (auto place = text.find(old); place != nowhere; place = text.find(old, place + old.size())) {
    const unsigned char next = text[place + old.size()];
    if (std::isalnum(next) != 0 || next == '_' || next == '$') continue;
    result.append(text, copied, place - copied).append(replacement);
    copied = place + old.size();
  }
  text = result.append(text, copied);
}

std::string parameter_name(std::string_view entry, std::size_t index) {
  return fmt::format("{}_param_{}", entry, index);
}

local_array largest_local_in(const std::string& body) {
  static const std::regex declaration(R"(\.shared \.align (\d+) \.b8 ([\w$]+)\[(\d+)\];)");
  local_array largest;
  for (std::sregex_iterator found(body.begin(), body.end(), declaration), end; found != end; ++found) {
    if (const int bytes = std::stoi(found->str(3)); bytes > largest.bytes)
      largest = {found->str(0), found->str(2), std::stoi(found->str(1)), bytes};
  }
  return largest;
}

// Gives its parameters the convoy's names, counting from `first`.
ptx_kernel take_apart(std::string_view ptx, std::size_t first) {
  const std::size_t entry = ptx.find(entry_mark);
  const std::size_t open = ptx.find('(', entry);
  const std::size_t close = ptx.find(')', open);
  const std::size_t body = ptx.find('{', close);
  ptx_kernel found{
      .header = std::string(ptx.substr(0, ptx.rfind('\n', entry))),
      .parameters = std::string(ptx.substr(open + 1, close - open - 1)),
      .body = std::string(ptx.substr(body, ptx.rfind('}', ptx.find(".metadata_section")) + 1 - body))};
  found.parameter_count = static_cast<std::size_t>(std::ranges::count(found.parameters, ',')) + 1;
  const std::string_view name = ptx.substr(entry + entry_mark.size(), open - entry - entry_mark.size());
  for (std::size_t index = 0; index < found.parameter_count; ++index) {
    for (std::string* text : {&found.parameters, &found.body})
      replace_word(*text, parameter_name(name, index), parameter_name(convoy_entry, first + index));
  }
  found.largest_local = largest_local_in(found.body);
  return found;
}

std::string body_in_convoy(const ptx_kernel& member, std::size_t index) {
  std::string body = member.body;
  replace_word(body, "ret;", fmt::format("bra convoy_done_{};", index));
  replace_word(body, "%ctaid.x", "%convoy_group");
  // What one member only reads, another may write.
  replace_word(body, "ld.global.nc", "ld.global");
  // A work-group runs only one member, so all can have the same local memory.
  if (const local_array& own = member.largest_local; !own.name.empty()) {
    replace_word(body, own.declaration, "");
    replace_word(body, own.name, "convoy_local");
  }
  return body;
}

}  // namespace

bool can_join_convoy(const ptx_module& member) {
  std::string ptx = member.text;
  replace_word(ptx, "ld.global.nc", "ld.global");
  // The other such registers describe the launch.
  replace_word(ptx, "%envreg0", "");
  static const std::regex other_barrier(R"(bar(rier)?\.(sync|arrive)\S*\s+[^0\s])");
  const std::size_t entry = ptx.find(entry_mark);
  const auto is_used = [&](std::string_view word) { return contains(ptx, word); };
  const auto is_declared = [&](std::string_view space) { return ptx.find(space) < entry; };
  return entry != nowhere && ptx.rfind(entry_mark) == entry && member.group_size % 32 == 0 &&
         !std::regex_search(ptx, other_barrier) &&
         std::ranges::none_of(
             std::array{".func", "%ntid", "%nctaid", "%envreg", "setmaxnreg", "exit;", ".nc.", "ldu."},
             is_used) &&
         std::ranges::none_of(std::array{".global ", ".const ", ".shared "}, is_declared);
}

std::string convoy_in_ptx(std::span<const ptx_module> members) {
  std::vector<ptx_kernel> kernels;
  std::size_t counters = 0;
  std::string parameters;
  std::string header;
  local_array local;
  for (const ptx_module& member : members) {
    const ptx_kernel& added = kernels.emplace_back(take_apart(member.text, counters));
    counters += added.parameter_count;
    parameters += added.parameters + ',';
    if (!contains(header, "sm_90a")) header = added.header;
    local.alignment = std::max(local.alignment, added.largest_local.alignment);
    local.bytes = std::max(local.bytes, added.largest_local.bytes);
  }
  parameters +=
      fmt::format("\n  .param .u64 .ptr .global .align 4 {}", parameter_name(convoy_entry, counters));

  std::string text;
  for (std::size_t index = 0; index < members.size(); ++index) {
    const auto with_counter = [&](std::string_view pattern, std::size_t owner) {
      return fmt::format(fmt::runtime(pattern), fmt::arg("index", index),
                         fmt::arg("counter", owner * convoy_counter_bytes));
    };
    const std::string end = parameter_name(convoy_entry, counters + 1 + index);
    parameters += fmt::format(",\n  .param .u32 {}", end);
    text += fmt::format(
        fmt::runtime(member_pattern), fmt::arg("index", index), fmt::arg("end", end),
        fmt::arg("group_size", members[index].group_size),
        fmt::arg("wait", index == 0 ? "" : with_counter(wait_pattern, index - 1)),
        fmt::arg("body", body_in_convoy(kernels[index], index)),
        fmt::arg("report", index + 1 == members.size() ? "" : with_counter(report_pattern, index)));
  }
  return fmt::format(
      fmt::runtime(convoy_pattern), fmt::arg("header", header), fmt::arg("entry", convoy_entry),
      fmt::arg("parameters", parameters), fmt::arg("counters", parameter_name(convoy_entry, counters)),
      fmt::arg("group_size", std::ranges::max_element(members, {}, &ptx_module::group_size)->group_size),
      fmt::arg("local_alignment", local.alignment), fmt::arg("local_bytes", local.bytes),
      fmt::arg("members", text));
}

}  // namespace clinfer::backend::opencl
