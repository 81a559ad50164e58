// Usage: plugin_host PLUGIN unload|keep
//
// Loads a plug-in twice and exits. It does not link clinfer, so `dlclose` drops the last reference to that.
#include <dlfcn.h>

#include <cstdio>
#include <string_view>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  for (int round = 0; round < 2; ++round) {
    void* const plugin = dlopen(arguments[1], RTLD_NOW);
    if (plugin == nullptr) {
      std::puts(dlerror());
      return 1;
    }
    if (!reinterpret_cast<bool (*)()>(dlsym(plugin, "run_a_model"))()) return 1;
    if (std::string_view(arguments[2]) == "unload") dlclose(plugin);
  }
}
