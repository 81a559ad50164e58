#include "backends/opencl/ptx_pair.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

constexpr auto nowhere = std::string_view::npos;

// Braces keep each kernel's registers, labels and local memory to itself. A warp that its kernel has no use
// for leaves at once, and barriers do not wait for it. The last follower's increment takes the counter back
// to 0.
constexpr std::string_view pair_pattern = R"ptx({header}
.entry {entry}({leader_parameters},{follower_parameters},
  .param .u64 .ptr .global .align 4 {entry}_param_{counter},
  .param .u32 {entry}_param_{leaders},
  .param .u32 {entry}_param_{groups})
.reqntid {group_size}, 1, 1
{{
  .reg .pred %pair_test, %pair_idle;
  .reg .b32 %pair_item, %pair_group, %pair_leaders, %pair_last, %pair_count;
  .reg .b64 %pair_counter;
  ld.param.u64 %pair_counter, [{entry}_param_{counter}];
  ld.param.u32 %pair_leaders, [{entry}_param_{leaders}];
  mov.u32 %pair_item, %tid.x;
  mov.u32 %pair_group, %ctaid.x;
  setp.ne.u32 %pair_idle, %pair_item, 0;
  setp.ge.u32 %pair_test, %pair_group, %pair_leaders;
  @%pair_test bra.uni pair_follow;

  setp.ge.u32 %pair_test, %pair_item, {leader_size};
  @%pair_test ret;
  {leader}
pair_report:
  barrier.sync 1;
  @%pair_idle ret;
  red.release.gpu.global.add.u32 [%pair_counter], 1;
  ret;

pair_follow:
  setp.ge.u32 %pair_test, %pair_item, {follower_size};
  @%pair_test ret;
  sub.u32 %pair_group, %pair_group, %pair_leaders;
  @%pair_idle bra pair_start;
  ld.param.u32 %pair_last, [{entry}_param_{groups}];
  sub.u32 %pair_last, %pair_last, 1;
pair_wait:
  ld.acquire.gpu.global.u32 %pair_count, [%pair_counter];
  setp.lt.u32 %pair_test, %pair_count, %pair_leaders;
  @%pair_test bra pair_wait;
  red.relaxed.gpu.global.inc.u32 [%pair_counter], %pair_last;
pair_start:
  bar.warp.sync -1;
  barrier.sync 1;
  {follower}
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

struct ptx_kernel {
  std::string header;
  std::string parameters;
  int parameter_count = 0;
  std::string body;  // With its braces.
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != nowhere;
}

void replace_all(std::string& text, std::string_view old, std::string_view replacement) {
  for (auto place = text.find(old); place != nowhere; place = text.find(old, place + replacement.size()))
    text.replace(place, old.size(), replacement);
}

// Gives its parameters the pair's names, counting from `first`.
std::optional<ptx_kernel> take_apart(std::string_view ptx, int first) {
  constexpr std::string_view entry_mark = ".entry ";
  const std::size_t entry = ptx.find(entry_mark);
  const std::size_t open = ptx.find('(', entry);
  const std::size_t close = ptx.find(')', open);
  const std::size_t body = ptx.find('{', close);
  if (body == nowhere || ptx.rfind(entry_mark) != entry) return std::nullopt;
  const auto is_used = [&](std::string_view word) { return contains(ptx, word); };
  const std::string_view before = ptx.substr(0, entry);
  const auto is_declared = [&](std::string_view space) { return contains(before, space); };
  if (std::ranges::any_of(std::array{".func", "%ntid", "%nctaid", "setmaxnreg", "exit;"}, is_used) ||
      std::ranges::any_of(std::array{".global ", ".const ", ".shared "}, is_declared))
    return std::nullopt;

  ptx_kernel found{
      .header = std::string(before.substr(0, before.rfind('\n'))),
      .parameters = std::string(ptx.substr(open + 1, close - open - 1)),
      .body = std::string(ptx.substr(body, ptx.rfind('}', ptx.find(".metadata_section")) + 1 - body))};
  found.parameter_count = static_cast<int>(std::ranges::count(found.parameters, ',')) + 1;
  const std::string_view name = ptx.substr(entry + entry_mark.size(), open - entry - entry_mark.size());
  // From the last, as the name of the tenth starts with that of the first.
  for (int index = found.parameter_count; index-- > 0;) {
    for (std::string* text : {&found.parameters, &found.body})
      replace_all(*text, fmt::format("{}_param_{}", name, index),
                  fmt::format("{}_param_{}", pair_entry, first + index));
  }
  return found;
}

}  // namespace

std::optional<std::string> pair_in_ptx(const ptx_module& leader, const ptx_module& follower) {
  if (leader.group_size % 32 != 0 || follower.group_size % 32 != 0) return std::nullopt;
  std::optional<ptx_kernel> first = take_apart(leader.text, 0);
  std::optional<ptx_kernel> second = first ? take_apart(follower.text, first->parameter_count) : std::nullopt;
  if (!first || !second) return std::nullopt;
  replace_all(first->body, "ret;", "bra pair_report;");
  replace_all(second->body, "%ctaid.x", "%pair_group");
  // What the leader writes is no longer constant throughout the launch.
  replace_all(second->body, "ld.global.nc", "ld.global");
  if (contains(second->body, ".nc.") || contains(second->body, "ldu.")) return std::nullopt;
  const int counter = first->parameter_count + second->parameter_count;
  return fmt::format(fmt::runtime(pair_pattern),
                     fmt::arg("header", contains(second->header, "sm_90a") ? second->header : first->header),
                     fmt::arg("entry", pair_entry), fmt::arg("leader_parameters", first->parameters),
                     fmt::arg("follower_parameters", second->parameters), fmt::arg("counter", counter),
                     fmt::arg("leaders", counter + 1), fmt::arg("groups", counter + 2),
                     fmt::arg("group_size", std::max(leader.group_size, follower.group_size)),
                     fmt::arg("leader_size", leader.group_size),
                     fmt::arg("follower_size", follower.group_size), fmt::arg("leader", first->body),
                     fmt::arg("follower", second->body));
}

}  // namespace clinfer::backend::opencl
