cmake_minimum_required(VERSION 3.22)

file(STRINGS include/lossrt.h version_lines REGEX "^#define LOSSRT_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(lossrt VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "Loss functions for CUDA GPUs and the host")

option(LOSSRT_BUILD_TOOL "Build the lossrt command" ${PROJECT_IS_TOP_LEVEL})
option(LOSSRT_BUILD_TESTS "Build the tests, which need GoogleTest" OFF)
option(LOSSRT_WERROR "Treat compiler warnings as errors" OFF)
set(LOSSRT_CUDA_ARCHITECTURES "80;90;100;120" CACHE STRING
    "GPUs to compile cubins for; PTX is added for later ones")
set(LOSSRT_PREBUILT_LIBRARY "" CACHE STRING "A liblossrt.so for the wheel to hold, if not a new one")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${LOSSRT_WERROR}>:-Werror>)

# The header's names as data, for the command, the tests and the Python extension.
add_library(lossrt_tables INTERFACE)
target_include_directories(lossrt_tables INTERFACE include bindings/tables/include)

if(SKBUILD AND LOSSRT_PREBUILT_LIBRARY)
  add_subdirectory(bindings/python)
  return()
endif()

find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
include(cmake/CudaToolkit.cmake)
include(cmake/Fatbin.cmake)

add_subdirectory(src)
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bindings/python)
endif()
if(LOSSRT_BUILD_TOOL OR LOSSRT_BUILD_TESTS)
  add_subdirectory(tools)
endif()
include(cmake/Install.cmake)
if(LOSSRT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
