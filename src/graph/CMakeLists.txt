clinfer_layer(graph SOURCES evaluator.cpp from_topology.cpp graph.cpp listing.cpp loops.cpp run_value.cpp schedule.cpp walker.cpp USES model ops)
