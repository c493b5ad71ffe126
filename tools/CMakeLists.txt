# Clients of the C ABI.

# The model of a run, the oracle, and the checks that are built on them. It leaves lossrt itself
# unlinked, so that the tests can give it the sanitized build.
file(GLOB sources CONFIGURE_DEPENDS
     text.cpp device/*.cpp model/*.cpp families/*.cpp oracle/*.cpp check/*.cpp)
add_library(lossrt_check STATIC ${sources})
target_link_libraries(lossrt_check PUBLIC lossrt_tables lossrt_cuda_headers Threads::Threads
                      PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(lossrt_check PUBLIC .)
target_include_directories(lossrt_check SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(lossrt_check PRIVATE -O1)
# The oracle visits billions of elements, so even a debug build optimises it fully.
file(GLOB oracle CONFIGURE_DEPENDS oracle/*.cpp device/elements.cpp)
set_source_files_properties(${oracle} PROPERTIES COMPILE_OPTIONS -O2)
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

file(GLOB sources CONFIGURE_DEPENDS bench/*.cpp command/*.cpp files/*.cpp)
add_executable(lossrt_tool ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set_target_properties(lossrt_tool PROPERTIES OUTPUT_NAME lossrt)
target_link_libraries(lossrt_tool PRIVATE lossrt_check lossrt CLI11::CLI11
                                          nlohmann_json::nlohmann_json)
# For cuBLASLt's declarations.
set_source_files_properties(bench/bare_products.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
# Flags, lists and JSON take no time, while optimising them would take most of the build's.
file(GLOB unhurried CONFIGURE_DEPENDS command/*.cpp)
set_source_files_properties(${unhurried} bench/workloads.cpp files/safetensors.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
