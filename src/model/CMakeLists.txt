clinfer_layer(model SOURCES topology.cpp tuning.cpp USES device)
