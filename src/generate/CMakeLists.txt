# It calls only the public API. The layers are named so that it links.
clinfer_layer(generate SOURCES encoder.cpp generator.cpp session.cpp token_graph.cpp USES import runtime)
