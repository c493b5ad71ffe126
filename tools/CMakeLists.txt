# Clients of the C ABI. The libraries here leave lossrt itself unlinked, so that the tests can give
# them its sanitized build.
add_subdirectory(device)
add_subdirectory(check)
if(NOT LOSSRT_BUILD_TOOL)
  return()
endif()

find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/bench.fatbin)
lossrt_add_fatbin(${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/bench/kernels.cu
                  -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
lossrt_embed(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp lossrt::tools::embedded_file
             ${CMAKE_CURRENT_BINARY_DIR} ${fatbin})

add_executable(
  lossrt_tool
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
  bench/floor.cpp bench/host_time.cpp bench/input_sets.cpp bench/readback.cpp bench/report.cpp
  bench/rig.cpp bench/spot_check.cpp bench/timing.cpp bench/workloads.cpp
  command/bench.cpp command/describe.cpp command/main.cpp command/run.cpp
  command/run_operands.cpp command/tune.cpp command/verify.cpp
  files/array.cpp files/conversion.cpp files/input_files.cpp files/npy.cpp files/output_files.cpp
  files/safetensors.cpp
  problem/call.cpp problem/problem.cpp problem/words.cpp)
set_target_properties(lossrt_tool PROPERTIES OUTPUT_NAME lossrt)
target_link_libraries(lossrt_tool PRIVATE lossrt_check lossrt_device lossrt CLI11::CLI11
                                          fmt::fmt-header-only nlohmann_json::nlohmann_json)
# Parsing flags and JSON take no time, while optimising them takes most of the build's.
set_source_files_properties(command/main.cpp bench/report.cpp files/safetensors.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
