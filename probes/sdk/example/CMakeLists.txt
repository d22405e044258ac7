cmake_minimum_required(VERSION 3.22)
project(device_copy LANGUAGES CXX)

find_package(gpucanary REQUIRED)
# The daemon looks for plugins under its own prefix.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  file(REAL_PATH "${gpucanary_DIR}/../../.." prefix)
  set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE "${prefix}")
endif()

gpucanary_add_probe(device_copy SOURCES device_copy.hip)
