// ONNX Runtime's API, which arrives as a table when the plugin is registered, and the crossing of its border.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <exception>

#include "clinfer/error.hpp"

namespace clinfer::ort {

inline constexpr const char* provider_name = "ClinferExecutionProvider";
// Whether a provider's tensors lie on a device is settled when it is registered, so that takes a second one.
inline constexpr const char* binding_provider_name = "ClinferIoBindingExecutionProvider";

// Throws the status, unless it is good.
inline void check(Ort::Status status) {
  Ort::ThrowOnError(status.release());
}

// Every function that ONNX Runtime calls does its work in here, as no exception may reach it.
template <class Work>
OrtStatus* status_of(Work work) noexcept {
  const OrtApi& api = Ort::GetApi();
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& fault) {
    return api.CreateStatus(fault.GetOrtErrorCode(), fault.what());
  } catch (const invalid_input& fault) {
    return api.CreateStatus(ORT_INVALID_ARGUMENT, fault.what());
  } catch (const unsupported& fault) {
    return api.CreateStatus(ORT_NOT_IMPLEMENTED, fault.what());
  } catch (const std::exception& fault) {
    return api.CreateStatus(ORT_EP_FAIL, fault.what());
  } catch (...) {
    return api.CreateStatus(ORT_EP_FAIL, "clinfer met an exception of an unknown type");
  }
}

}  // namespace clinfer::ort
