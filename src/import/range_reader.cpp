#include "import/range_reader.hpp"

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace clinfer {

host_tensor range_reader::read(model_type type, const tensor& shape, std::string_view range,
                               const mapped_file* mapping) {
  const std::tuple key{range.data(), range.size(), type.held_as, type.narrow, shape.count()};
  if (const auto found = copies_.find(key); found != copies_.end()) return found->second.with_shape(shape);
  copied_bytes_ += range.size();
  require(copied_bytes_ <= limits::most_overlap * file_bytes_,
          "the constants cover the weights more than {} times over", limits::most_overlap);
  return copies_.emplace(key, decode(type, shape, range, mapping, file_bytes_)).first->second;
}

}  // namespace clinfer
