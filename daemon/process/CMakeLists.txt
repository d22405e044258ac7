gpucanary_library(gpucanary_process
  SOURCES child.cpp line_stream.cpp loop.cpp spare.cpp
  USES gpucanary_common spdlog::spdlog)
