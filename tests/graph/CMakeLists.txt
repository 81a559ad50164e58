clinfer_test(graph SOURCES graph_test.cpp LIBRARIES clinfer_graph)
