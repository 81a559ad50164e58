clinfer_layer(detect SOURCES detector.cpp images.cpp suppression.cpp USES runtime)
