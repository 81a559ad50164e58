clinfer_layer(passes USES graph SOURCES
  choose_formats.cpp
  choose_types.cpp
  drop_dead_nodes.cpp
  fold_constants.cpp
  fold_scales.cpp
  formats.cpp
  fuse.cpp
  make_step.cpp
  merge_equal_nodes.cpp
  pack_weights.cpp
  pipeline.cpp
  place_values.cpp
  specialise.cpp)
