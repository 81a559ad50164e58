# It calls only the public API. The layers are named so that it links.
clinfer_layer(c_api SOURCES engines.cpp errors.cpp generators.cpp memories.cpp models.cpp networks.cpp options.cpp
              USES generate)
