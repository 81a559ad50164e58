# xxHash ships no CMake package. Its header holds the whole library.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(clinfer_xxhash INTERFACE)
target_include_directories(clinfer_xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})

clinfer_layer(device SOURCES disk_cache.cpp engine.cpp kernel_cache.cpp memory.cpp USES backends
              LIBRARIES clinfer_xxhash Threads::Threads)
