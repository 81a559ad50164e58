clinfer_layer(graph SOURCES evaluator.cpp from_topology.cpp graph.cpp listing.cpp schedule.cpp USES model ops)
