# xxHash ships no CMake package. Its header holds the whole library.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

clinfer_layer(device SOURCES disk_cache.cpp engine.cpp kernel_cache.cpp memory.cpp USES backends
              LIBRARIES Threads::Threads)
target_include_directories(clinfer_device SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(clinfer_device PRIVATE CLINFER_VERSION="${PROJECT_VERSION}")
