#include "clinfer/bindings.hpp"

#include <algorithm>

#include "core/memory_state.hpp"
#include "import/files.hpp"
#include "import/native/codecs.hpp"
#include "import/npy.hpp"

namespace clinfer {

primitive parse_primitive(std::string_view json) {
  return native::decode<primitive>(native::parse_json(json));
}

memory load_npy(std::span<const std::byte> bytes) {
  return to_memory(npy::read(as_text(bytes)));
}

std::vector<std::byte> serialize_npy(const memory& values) {
  const host_tensor elements = npy::storable(to_host_tensor(values));
  const std::string header = npy::header_for(elements.description());
  const auto head = std::as_bytes(std::span(header));
  std::vector<std::byte> bytes(head.size() + elements.bytes().size());
  std::ranges::copy(elements.bytes(), std::ranges::copy(head, bytes.begin()).out);
  return bytes;
}

}  // namespace clinfer
