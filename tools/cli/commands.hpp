// Each command reads its files before it opens a device, so that a mistake in them shows at once.
#pragma once

#include "options.hpp"
#include "reports.hpp"

namespace clinfer::cli {

report devices(const options& given);
report run(const options& given);
report detect(const options& given);
report inspect(const options& given);
report bench(const options& given);

}  // namespace clinfer::cli
