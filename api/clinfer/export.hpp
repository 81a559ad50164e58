/// @file
/// The library's visibility.
#pragma once

/// Marks what the shared library exports; everything else is hidden.
#define CLINFER_API __attribute__((visibility("default")))
