// The program's exit statuses besides 0, which node-problem-detector reads as they are.
#pragma once

namespace gpucanary {

inline constexpr int kExitFault = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitNoVerdict = 3;

}  // namespace gpucanary
