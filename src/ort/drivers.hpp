// When the process may call the drivers. Their threads do not survive a fork, so in the child a call would
// hang. They also end in exit handlers of their own, and ONNX Runtime's environment, which is static in
// Python and in many applications, ends after those.
#pragma once

#include <memory>

namespace clinfer::ort {

// Call it after work in which a driver may have set itself up, so that its end is foreseen.
void note_use_of_drivers();
// Throws `device_error` in a forked child.
void require_drivers();
bool may_release_device_objects();

// Ends an object that holds some, or else leaves it to the end of the process.
template <class Object>
void release_if_safe(std::unique_ptr<Object> object) {
  [[maybe_unused]] const Object* const kept = may_release_device_objects() ? nullptr : object.release();
}

}  // namespace clinfer::ort
