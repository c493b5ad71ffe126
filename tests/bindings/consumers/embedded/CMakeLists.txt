# A project that builds lossrt as a part of itself.
cmake_minimum_required(VERSION 3.22)
project(embedded LANGUAGES C CXX)
enable_testing()

if(METHOD STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(lossrt SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(lossrt)
else()
  add_subdirectory(${CHECKOUT} lossrt)
endif()

if(TARGET lossrt_tool OR TARGET lossrt_checked OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "lossrt brought its tool, its tests or its build type along")
endif()
if(NOT TARGET lossrt::lossrt_static OR NOT TARGET lossrt::headers)
  message(FATAL_ERROR "a target is missing")
endif()

# Linking to the target would compile the kernels, so the client takes only its include folders.
add_library(client OBJECT ${CHECKOUT}/bindings/c/examples/load_at_run_time.c
            ${CHECKOUT}/bindings/cpp/examples/token_losses.cpp)
target_compile_features(client PRIVATE cxx_std_20)
target_include_directories(client PRIVATE
                           $<TARGET_PROPERTY:lossrt::lossrt,INTERFACE_INCLUDE_DIRECTORIES>)
