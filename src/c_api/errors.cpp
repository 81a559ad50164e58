#include <new>
#include <string>

#include "c_api/boundary.hpp"
#include "clinfer/version.hpp"

using namespace clinfer::c_api;

struct clinfer_error : handle<handle_kind::error> {
  std::string message;
};

clinfer_status clinfer::c_api::report_exception(clinfer_error** error) noexcept {
  const auto report = [&](clinfer_status status, const char* message) {
    try {
      if (error != nullptr) *error = new clinfer_error{{}, message};
    } catch (const std::bad_alloc&) {
      *error = nullptr;
    }
    return status;
  };
  try {
    throw;
  } catch (const f16_overflow& failure) {
    return report(CLINFER_F16_OVERFLOW, failure.what());
  } catch (const invalid_input& failure) {
    return report(CLINFER_INVALID_INPUT, failure.what());
  } catch (const unsupported& failure) {
    return report(CLINFER_UNSUPPORTED, failure.what());
  } catch (const out_of_memory& failure) {
    return report(CLINFER_OUT_OF_MEMORY, failure.what());
  } catch (const device_error& failure) {
    return report(CLINFER_DEVICE_ERROR, failure.what());
  } catch (const std::bad_alloc&) {
    return report(CLINFER_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& failure) {
    return report(CLINFER_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return report(CLINFER_INTERNAL_ERROR, "an exception of an unknown type was thrown");
  }
}

const char* clinfer_version() {
  return clinfer::version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it is a literal.
}

const char* clinfer_error_message(const clinfer_error* error) {
  return error != nullptr && has_its_kind(error) ? error->message.c_str() : "";
}

void clinfer_error_release(clinfer_error* error) {
  release(error);
}
