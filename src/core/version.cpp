#include "clinfer/version.hpp"

namespace clinfer {

std::string_view version() {
  return CLINFER_VERSION;
}

}  // namespace clinfer
