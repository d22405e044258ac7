// HIP's host interface, on whichever platform is being built.
#pragma once

#if defined(GPUCANARY_PLATFORM_AMD)
#include <hip/hip_runtime_api.h>
#ifndef __HIP__
// For a plain C++ compiler ROCm 6 defines this as nothing, which breaks an attribute in GCC 16's <format>.
#undef __noinline__
#endif
#elif defined(GPUCANARY_PLATFORM_NVIDIA)
#include "probes/runtime/nvidia/hip.hpp"
#elif defined(GPUCANARY_PLATFORM_SIMULATED)
#include "probes/runtime/simulated/hip.hpp"
#else
#error "Build plugins with gpucanary_add_probe(), which names the platform"
#endif
