clinfer_layer(device SOURCES device_memory.cpp disk_cache.cpp engine.cpp kernel_cache.cpp USES backends
              LIBRARIES clinfer_xxhash Threads::Threads)
