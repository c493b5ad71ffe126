# Finds nvcc and cuda.h. Nothing links to the toolkit, so FindCUDAToolkit, which insists on the
# runtime library, asks for more than the build needs.
find_program(LOSSRT_NVCC nvcc
             HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda PATH_SUFFIXES bin DOC "The CUDA compiler")
if(NOT LOSSRT_NVCC)
  message(FATAL_ERROR "nvcc was not found. Set CUDAToolkit_ROOT, or run `make`, which fetches it.")
endif()

execute_process(COMMAND ${LOSSRT_NVCC} --version OUTPUT_VARIABLE nvcc_banner
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release ([0-9.]+)" nvcc_release "${nvcc_banner}")
if(CMAKE_MATCH_1 VERSION_LESS 12.8)
  message(FATAL_ERROR "${LOSSRT_NVCC} is CUDA ${CMAKE_MATCH_1}; lossrt needs 12.8 or later.")
endif()

file(REAL_PATH ${LOSSRT_NVCC} nvcc_path)
cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
cmake_path(GET nvcc_folder PARENT_PATH LOSSRT_CUDA_ROOT)
find_path(LOSSRT_CUDA_INCLUDE_DIR cuda.h HINTS ${LOSSRT_CUDA_ROOT}/include REQUIRED)

add_library(lossrt_cuda_headers INTERFACE)
target_include_directories(lossrt_cuda_headers SYSTEM INTERFACE ${LOSSRT_CUDA_INCLUDE_DIR})
