/// @file
/// The whole public API.
#pragma once

#include "clinfer/data_types.hpp"
#include "clinfer/detect.hpp"
#include "clinfer/engine.hpp"
#include "clinfer/error.hpp"
#include "clinfer/event.hpp"
#include "clinfer/format.hpp"
#include "clinfer/half.hpp"
#include "clinfer/layout.hpp"
#include "clinfer/load.hpp"
#include "clinfer/memory.hpp"
#include "clinfer/network.hpp"
#include "clinfer/primitives.hpp"
#include "clinfer/program.hpp"
#include "clinfer/saved_model.hpp"
#include "clinfer/tensor.hpp"
#include "clinfer/topology.hpp"
#include "clinfer/tune.hpp"
#include "clinfer/tuning.hpp"
#include "clinfer/u8_images.hpp"
#include "clinfer/verify.hpp"
