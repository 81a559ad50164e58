// From version 18 on, clang spells the symbol of this template otherwise than the g++ that built fmt 9.
#include <fmt/format.h>

#if FMT_VERSION / 10000 == 9
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif
