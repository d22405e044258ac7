// The ways in which a probe ends early. The entry point catches them all.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "probes/runtime/error_text.hpp"

namespace gpucanary::sdk {

/// printf into a string of at most 1,023 bytes.
__attribute__((format(printf, 1, 2))) inline std::string text(const char* format, ...) {
  char buffer[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  return buffer;
}

/// The worker has been asked to leave. Let it pass, so that every buffer is freed.
struct Cancelled {};

/// Nothing can be said of the GPU. `reason` is a short snake_case label value.
struct Inconclusive {
  std::string reason;
  std::string message;
};

/// Throws unless a HIP call succeeded. Running out of memory is no fault of the GPU, so it is inconclusive.
inline void check(hipError_t status, const char* doing) {
  if (status == hipSuccess) return;
  const std::string message = text("%s: %s", doing, host::error_text(status).c_str());
  if (status == hipErrorOutOfMemory) throw Inconclusive{"out_of_memory", message};
  throw std::runtime_error(message);
}

}  // namespace gpucanary::sdk
