#include <thread>

#include "c_api/calls.hpp"

namespace clinfer::test::c {
namespace {

// Every argument is null or 0, but for the error.
template <class... Parameters>
void expect_refusal_of_nulls(clinfer_status (*function)(Parameters...)) {
  std::tuple<Parameters...> arguments{};
  EXPECT_EQ(std::apply(function, arguments), CLINFER_INVALID_INPUT);
  clinfer_error* error = nullptr;
  std::get<clinfer_error**>(arguments) = &error;
  EXPECT_EQ(std::apply(function, arguments), CLINFER_INVALID_INPUT);
  EXPECT_THAT(clinfer_error_message(error), testing::HasSubstr("is null"));
  clinfer_error_release(error);
  // Otherwise a call with a result would not get as far as its other arguments.
  constexpr std::size_t last = sizeof...(Parameters) - 2;
  using last_argument = std::tuple_element_t<last, std::tuple<Parameters...>>;
  using result = std::remove_pointer_t<last_argument>;
  if constexpr (last > 0 && std::is_pointer_v<last_argument> && std::is_scalar_v<result>) {
    std::remove_const_t<result> place{};
    std::get<last>(arguments) = &place;
    std::get<clinfer_error**>(arguments) = nullptr;
    EXPECT_EQ(std::apply(function, arguments), CLINFER_INVALID_INPUT);
  }
}

TEST(CErrors, EveryCallRefusesNulls) {
  const auto expect_all = [](auto... functions) { (expect_refusal_of_nulls(functions), ...); };
  expect_all(clinfer_options_create, clinfer_options_set, clinfer_devices_create, clinfer_devices_count,
             clinfer_devices_get_info, clinfer_engine_adopt_opencl, clinfer_engine_get_opencl,
             clinfer_engine_get_info, clinfer_engine_is_lost, clinfer_model_load, clinfer_model_load_bytes,
             clinfer_model_count_inputs, clinfer_model_count_outputs, clinfer_model_get_input,
             clinfer_model_get_output, clinfer_program_create, clinfer_memory_create, clinfer_memory_attach,
             clinfer_memory_adopt, clinfer_memory_get_native, clinfer_memory_get_info, clinfer_memory_read,
             clinfer_memory_write, clinfer_network_create, clinfer_network_set_input,
             clinfer_network_set_input_sequence, clinfer_network_reset_input, clinfer_network_set_output,
             clinfer_network_reset_output, clinfer_network_reset_state, clinfer_network_prepare,
             clinfer_network_run, clinfer_network_start, clinfer_run_is_complete, clinfer_run_wait,
             clinfer_run_get_output, clinfer_run_count_tensors, clinfer_run_get_tensor,
             clinfer_generator_create, clinfer_generator_encode, clinfer_generator_encode_tokens,
             clinfer_generator_generate);
  EXPECT_THAT(attempt(clinfer_engine_create, nullptr, nullptr, nullptr), fails("is null"));
  EXPECT_STREQ(clinfer_error_message(nullptr), "");
  clinfer_network_release(nullptr);
}

TEST(CErrors, AHandleOfAnotherKindIsRefused) {
  const auto options = options_of({});
  auto* const mistaken = reinterpret_cast<clinfer_network*>(options.get());
  EXPECT_THAT(attempt(clinfer_network_prepare, mistaken), fails("\"network\" is a handle of another kind"));
  clinfer_network_release(mistaken);
  EXPECT_EQ(clinfer_options_set(options, "seed", "1", nullptr), CLINFER_OK);
}

TEST(CErrors, AFailureClearsTheResultAndItsMessageOutlivesItsThread) {
  const auto other = model_of({squares()});
  clinfer_model* model = other;
  clinfer_error* error = nullptr;
  std::thread([&] { clinfer_model_load("absent.onnx", nullptr, nullptr, &model, &error); }).join();
  EXPECT_EQ(model, nullptr);
  EXPECT_THAT(attempt_get(clinfer_model_get_input, other, 1), fails("the index is 1, but the count is 1"));
  EXPECT_THAT(clinfer_error_message(error), testing::HasSubstr("absent.onnx"));
  clinfer_error_release(error);
}

TEST(CErrors, OptionsAreCheckedAsTheyAreSet) {
  const auto options = options_of({});
  const auto set = [&](const char* name, const char* value) {
    return attempt(clinfer_options_set, options, name, value);
  };
  EXPECT_THAT(set("precison", "f16"), fails("no option \"precison\"; the options are cache, "));
  EXPECT_THAT(set("precision", "i8"), fails("option \"precision\": \"i8\" is not f32, f16 or bf16"));
  EXPECT_THAT(set("trusted", "yes"), fails("not 0 or 1"));
  EXPECT_THAT(set("memory_limit", "-1"), fails("not an integer from 0 up"));
  EXPECT_THAT(set("max_tokens", ""), fails("not an integer"));
  EXPECT_THAT(set("top_p", "0,5"), fails("not a number"));
  EXPECT_THAT(set("tuning", "absent.json"), fails("absent.json"));
  EXPECT_THAT(set(nullptr, "1"), fails("\"name\" is null"));
  EXPECT_THAT(set("seed", nullptr), fails("\"value\" is null"));
}

TEST(CErrors, TensorsAreChecked) {
  const auto create = [](clinfer_type type, const sizes& shape) {
    return attempt_get(clinfer_memory_create, nullptr, type, shape.data(), std::ssize(shape));
  };
  EXPECT_THAT(create(8, {1}), fails("no type with the number 8"));
  EXPECT_THAT(create(CLINFER_F32, {-1}), fails("negative"));
  EXPECT_NE(create(CLINFER_F32, sizes(9, 1)).first, CLINFER_OK);
  EXPECT_EQ(create(CLINFER_F32, {1LL << 40, 1LL << 40}).first, CLINFER_INVALID_INPUT);
  EXPECT_THAT(attempt_get(clinfer_memory_create, nullptr, CLINFER_F32, nullptr, 2),
              fails("\"shape\" is null"));
  EXPECT_THAT(attempt_get(clinfer_memory_create, nullptr, CLINFER_F32, nullptr, -1), fails("length -1"));

  std::vector<float> values{1, 2};
  const std::int64_t two = 2;
  EXPECT_THAT(attempt_get(clinfer_memory_attach, values.data(), 4, CLINFER_F32, &two, 1), fails("bytes"));
  const auto attached = make(clinfer_memory_attach, values.data(), 8, CLINFER_F32, &two, 1);
  EXPECT_THAT(attempt(clinfer_memory_read, attached, values.data(), 4), fails("4 bytes, but f32 2 takes 8"));
  EXPECT_THAT(attempt(clinfer_memory_read, attached, nullptr, 8), fails("\"data\" is null"));
  EXPECT_THAT(attempt(clinfer_memory_write, attached, values.data(), 8),
              fails("attached memory is only read"));
  EXPECT_THAT(attempt_get(clinfer_memory_get_native, attached), fails("on the host"));
}

TEST(CErrors, TheStatusSaysWhoseFaultItIs) {
  EXPECT_THAT(attempt_get(clinfer_engine_create, "opencl:99", nullptr),
              fails("opencl:99", CLINFER_DEVICE_ERROR));
  const std::int64_t large = 1 << 20;
  EXPECT_THAT(attempt_get(clinfer_memory_create, open_engine(options_of({{"memory_limit", "4096"}})),
                          CLINFER_U8, &large, 1),
              fails("limit", CLINFER_OUT_OF_MEMORY));
}

}  // namespace
}  // namespace clinfer::test::c
