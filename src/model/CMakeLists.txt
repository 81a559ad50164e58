clinfer_layer(model SOURCES topology.cpp tuning.cpp u8_images.cpp USES core)
