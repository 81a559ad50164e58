#include "backends/opencl/pocl_runs.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <new>
#include <utility>

#include "backends/group_dealer.hpp"
#include "backends/opencl/native_kernel.hpp"
#include "backends/opencl/pocl_code.hpp"
#include "core/utility.hpp"

namespace clinfer::backend::opencl {
namespace {

using launch_list = std::vector<std::shared_ptr<const pocl_recording::recorded_launch>>;

// After so long a helper lets the commands of other queues have its thread.
constexpr std::chrono::milliseconds helpers_turn{2};

// A thread inherits its rounding, and whether it flushes subnormal numbers, from the application's.
class default_arithmetic {
 public:
  default_arithmetic() {
    std::fegetenv(&former_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_arithmetic(const default_arithmetic&) = delete;
  default_arithmetic& operator=(const default_arithmetic&) = delete;
  ~default_arithmetic() { std::fesetenv(&former_); }

 private:
  std::fenv_t former_{};
};

std::vector<std::int64_t> group_counts(const launch_list& launches) {
  std::vector<std::int64_t> counts;
  for (const auto& each : launches) counts.push_back(each->groups[0] * each->groups[1] * each->groups[2]);
  return counts;
}

bool is_generated_kernel(const command& next) {
  const auto* work = std::get_if<kernel_launch>(next.work);
  const auto is_plain_pointer = [](const kernel_argument& each) {
    return std::holds_alternative<plain_pointer>(each);
  };
  return work != nullptr && !work->users_range && std::ranges::none_of(work->arguments, is_plain_pointer);
}

bool suits(const pocl_code& code, const kernel_launch& work) {
  std::size_t parameters = 0;
  for (const kernel_argument& each : work.arguments)
    parameters += std::holds_alternative<buffer_reference>(each) ? 2 : 1;
  return work.group_size == code.group_size() && parameters == code.parameters();
}

// One buffer at a time, as before release 7 PoCL mixes up the addresses of several.
void enqueue_locating(cl_command_queue queue, cl_mem buffer, host_address* answer) {
  struct question {
    void* buffer;
    host_address* answer;
    void operator()() const { *answer = static_cast<std::byte*>(buffer); }
  } asked{buffer, answer};
  check(enqueue_native(queue, asked, nullptr, &asked.buffer), "locate a buffer");
}

}  // namespace

// Its leader is a command of the network's queue, and stays to the end. Helpers come as threads are free.
class pocl_run : public std::enable_shared_from_this<pocl_run> {
 public:
  pocl_run(const connection& owner, launch_list launches, std::span<const std::int64_t> counts,
           std::shared_ptr<std::byte> local_memory, std::size_t local_bytes)
      : dealer_(counts, static_cast<int>(std::clamp<std::int64_t>(std::ranges::max(counts), 1,
                                                                  owner.caps.info.compute_units))),
        helpers_(owner.helpers_queue.get()),
        launches_(std::move(launches)),
        local_memory_(std::move(local_memory)),
        local_bytes_(local_bytes) {}
  ~pocl_run() { pass_through_driver(); }

  void bind(cl_command_queue queue, std::span<const bound_slot> slots) {
    slots_.resize(slots.size());
    for (const auto& work : launches_) {
      if (std::ranges::count(work->groups, 0) != 0) continue;
      for (const kernel_argument& argument : work->arguments) {
        const auto* place = std::get_if<buffer_reference>(&argument);
        if (place == nullptr) continue;
        const auto& [storage, byte_offset] = slot_in(slots, place->slot);
        held_slot& held = slots_[place->slot];
        if (held.buffer) continue;
        held = {retained(clRetainMemObject, storage->whole()), storage->address_of_whole(),
                static_cast<std::int64_t>(storage->where().offset) + byte_offset};
        if (*held.address == nullptr) enqueue_locating(queue, held.buffer.get(), held.address.get());
      }
    }
  }

  std::shared_ptr<const std::vector<event::interval>> keep_times() {
    return times_ = std::make_shared<std::vector<event::interval>>(launches_.size());
  }

  void lead() {
    // An earlier command has failed.
    const auto is_lost = [](const held_slot& slot) { return slot.buffer && *slot.address == nullptr; };
    if (std::ranges::none_of(slots_, is_lost)) {
      call_helpers_of(0);
      const default_arithmetic rounding;
      for (std::size_t launch = 0; launch < launches_.size(); ++launch) {
        const group_dealer::clock::time_point start = group_dealer::clock::now();
        while (!serve(launch, 0, group_dealer::clock::now() + std::chrono::seconds(1))) {
        }
        if (times_)
          (*times_)[launch] = {start.time_since_epoch(), group_dealer::clock::now().time_since_epoch()};
      }
    }
    slots_.clear();
  }

 private:
  struct held_slot {
    owned<cl_mem> buffer;
    std::shared_ptr<host_address> address;
    std::int64_t byte_offset = 0;
  };
  struct helper {
    std::shared_ptr<pocl_run> run;
    int seat;
    bool is_new;
  };

  void help(int seat, bool is_new) {
    std::size_t launch = dealer_.current_launch();
    if (is_new && launch < launches_.size()) call_helpers_of(seat);
    const default_arithmetic rounding;
    const group_dealer::clock::time_point deadline = group_dealer::clock::now() + helpers_turn;
    for (; launch < launches_.size(); launch = dealer_.current_launch()) {
      if (group_dealer::clock::now() > deadline || !serve(launch, seat, deadline))
        return call_helper(seat, false);
    }
  }

  // Each thread calls two more, so that none is kept long from its work.
  void call_helpers_of(int seat) {
    for (const int next : {2 * seat + 1, 2 * seat + 2}) {
      if (next < dealer_.seats()) call_helper(next, true);
    }
  }

  // A failure costs only speed.
  void call_helper(int seat, bool is_new) {
    auto* called = new (std::nothrow) helper{shared_from_this(), seat, is_new};
    if (called == nullptr) return;
    auto attend = [called] {
      const std::unique_ptr<helper> own(called);
      own->run->help(own->seat, own->is_new);
    };
    if (enqueue_native(helpers_, attend) != CL_SUCCESS) delete called;
  }

  bool serve(std::size_t launch, int seat, group_dealer::clock::time_point deadline) {
    const pocl_recording::recorded_launch& work = *launches_[launch];
    std::array<std::uint64_t, pocl_code::most_parameters> words;  // NOLINT(*-member-init): filled on demand.
    bool has_words = false;
    return dealer_.serve(launch, seat, deadline, [&](group_dealer::range part) {
      // Only while it holds groups can a helper be sure that the run has not ended.
      if (!std::exchange(has_words, true)) write_words(work, words.data());
      work.code->run(words, local_memory_.get() + static_cast<std::size_t>(seat) * local_bytes_, work.groups,
                     part.first, part.end);
    });
  }

  void write_words(const pocl_recording::recorded_launch& work, std::uint64_t* next) const {
    for (const kernel_argument& argument : work.arguments) {
      std::visit(overloaded{[&](buffer_reference place) {
                              const held_slot& slot = slots_[place.slot];
                              *next++ = reinterpret_cast<std::uintptr_t>(slot.address->load());
                              *next++ = static_cast<std::uint64_t>(slot.byte_offset + place.byte_offset);
                            },
                            [](plain_pointer) {},
                            [&](float value) { *next++ = std::bit_cast<std::uint32_t>(value); },
                            [&](auto value) { *next++ = static_cast<std::uint64_t>(value); }},
                 argument);
    }
  }

  group_dealer dealer_;
  cl_command_queue helpers_;
  launch_list launches_;
  std::shared_ptr<std::byte> local_memory_;
  std::size_t local_bytes_;
  std::vector<held_slot> slots_;
  std::shared_ptr<std::vector<event::interval>> times_;
};

owned<cl_event>& pocl_runs_in_flight::add(std::shared_ptr<pocl_run> run) {
  const auto has_ended = [](const entry& each) {
    return each.done &&
           query<cl_int>(clGetEventInfo, each.done.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE;
  };
  // A run that failed to start may have left commands, but not beyond the end of a later one.
  for (;;) {
    const auto started =
        std::ranges::find_if(entries_, [](const entry& each) { return each.done != nullptr; });
    if (started == entries_.end() || !has_ended(*started)) break;
    entries_.erase(entries_.begin(), started + 1);
  }
  return entries_.emplace_back(entry{std::move(run), nullptr}).done;
}

std::optional<pocl_recording> pocl_recording::of(const connection& owner, std::span<const command> commands) {
  if (!owner.helpers_queue || commands.empty() || !std::ranges::all_of(commands, is_generated_kernel))
    return std::nullopt;
  pocl_recording result;
  result.owner_ = &owner;
  for (const command& next : commands) {
    const auto& work = std::get<kernel_launch>(*next.work);
    const auto* built = dynamic_cast<const opencl_kernel*>(next.code.get());
    const std::shared_ptr<const pocl_code> code = built != nullptr ? built->code_on_host() : nullptr;
    const bool never_has_work = !next.code && work.is_empty();
    if (code ? !suits(*code, work) : !never_has_work) return std::nullopt;
    if (code) result.local_bytes_ = std::max(result.local_bytes_, code->local_bytes());
    result.launches_.push_back(
        std::make_shared<recorded_launch>(recorded_launch{code, work.arguments, work.groups}));
  }
  static constexpr std::align_val_t alignment{pocl_code::local_alignment};
  const std::size_t bytes = result.local_bytes_ * static_cast<std::size_t>(owner.caps.info.compute_units);
  result.local_memory_ = {static_cast<std::byte*>(operator new(bytes, alignment)),
                          [](std::byte* address) { operator delete(address, alignment); }};
  return result;
}

void pocl_recording::update(std::size_t index, const kernel_launch& work) {
  require<internal_error>(index < launches_.size() && launches_[index]->code != nullptr,
                          "launch {} was recorded without a kernel", index);
  const recorded_launch& former = *launches_[index];
  require<internal_error>(std::ranges::equal(work.arguments, former.arguments, {}, &kernel_argument::index,
                                             &kernel_argument::index),
                          "an update gives the kernel {} other kinds of arguments", work.source.entry);
  launches_[index] =
      std::make_shared<recorded_launch>(recorded_launch{former.code, work.arguments, work.groups});
}

step_events pocl_recording::enqueue(cl_command_queue queue, std::span<const bound_slot> slots, bool is_timed,
                                    pocl_runs_in_flight& runs) const {
  const auto run =
      std::make_shared<pocl_run>(*owner_, launches_, group_counts(launches_), local_memory_, local_bytes_);
  owned<cl_event>& kept = runs.add(run);
  run->bind(queue, slots);
  step_events events{.times = is_timed ? run->keep_times() : nullptr};
  auto lead = [own = run.get()] { own->lead(); };
  cl_event done = nullptr;
  check(enqueue_native(queue, lead, &done), "start a run");
  kept.reset(done);
  events.done = retained(clRetainEvent, done);
  return events;
}

}  // namespace clinfer::backend::opencl
