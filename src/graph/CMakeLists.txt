clinfer_layer(graph SOURCES from_topology.cpp graph.cpp schedule.cpp USES model ops)
