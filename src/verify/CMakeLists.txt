clinfer_layer(verify SOURCES distances.cpp step_reference.cpp verify.cpp USES runtime)
