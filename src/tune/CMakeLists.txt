find_package(nlohmann_json REQUIRED)

clinfer_layer(tune
  SOURCES bench.cpp candidate_order.cpp  messages.cpp search.cpp statistics.cpp tune.cpp
          worker.cpp worker_pool.cpp
  USES import runtime
  LIBRARIES nlohmann_json::nlohmann_json Threads::Threads)
