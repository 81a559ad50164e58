#include "tune/messages.hpp"

#include "import/native/json.hpp"

namespace clinfer::native {

CLINFER_ENUMERATION(tuner::action, survey, prepare, measure, compare_with_defaults);
CLINFER_RECORD(tuner::introduction::input, id, data_type, format, size, margins);
CLINFER_RECORD(tuner::introduction, device, identity, use_cache, cache_directory, inputs);
CLINFER_RECORD(tuner::problem, name, steps, microseconds, candidates, by_default, is_whole_plan);
CLINFER_RECORD(tuner::trial, incumbent, problem, candidate, is_whole_plan);
CLINFER_RECORD(tuner::comparison, microseconds, ratio, is_faster, is_slower);
CLINFER_RECORD(tuner::request, wanted, tried);
CLINFER_RECORD(tuner::reply, failure, problems, times);

}  // namespace clinfer::native

namespace clinfer::tuner {

template <class Message>
std::string to_message(const Message& value) {
  return native::print_json(native::encode(value));
}

template <class Message>
Message from_message(std::string_view text) {
  return native::decode<Message>(native::parse_json(text));
}

template std::string to_message(const introduction&);
template std::string to_message(const request&);
template std::string to_message(const reply&);
template introduction from_message(std::string_view);
template request from_message(std::string_view);
template reply from_message(std::string_view);

}  // namespace clinfer::tuner
