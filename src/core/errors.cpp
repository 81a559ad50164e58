#include "core/errors.hpp"

namespace clinfer {

void rethrow_in(std::string_view context) {
  try {
    throw;
  } catch (const f16_overflow& caught) {
    fail<f16_overflow>("{}: {}", context, caught.what());
  } catch (const invalid_input& caught) {
    fail<invalid_input>("{}: {}", context, caught.what());
  } catch (const unsupported& caught) {
    fail<unsupported>("{}: {}", context, caught.what());
  } catch (const out_of_memory& caught) {
    fail<out_of_memory>("{}: {}", context, caught.what());
  } catch (const device_error& caught) {
    fail<device_error>("{}: {}", context, caught.what());
  } catch (const cancelled&) {
    throw;
  } catch (const internal_error& caught) {
    fail<internal_error>("{}: {}", context, caught.what());
  } catch (const error& caught) {
    fail<error>("{}: {}", context, caught.what());
  }
}

}  // namespace clinfer
