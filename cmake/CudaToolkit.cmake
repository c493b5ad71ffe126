# Finds nvcc and its cuda.h. Nothing links to the toolkit, so FindCUDAToolkit, which insists on the
# runtime library, asks for more than the build needs.
find_program(LOSSRT_NVCC nvcc
             HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda PATH_SUFFIXES bin DOC "The CUDA compiler")
if(NOT LOSSRT_NVCC)
  message(FATAL_ERROR "nvcc was not found. Set CUDAToolkit_ROOT, or run `make`, which fetches it.")
endif()

execute_process(COMMAND ${LOSSRT_NVCC} --version OUTPUT_VARIABLE nvcc_banner
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release (([0-9]+)\\.([0-9]+))" nvcc_release "${nvcc_banner}")
set(nvcc_version ${CMAKE_MATCH_1})
math(EXPR nvcc_cuda_version "${CMAKE_MATCH_2} * 1000 + ${CMAKE_MATCH_3} * 10")
if(nvcc_version VERSION_LESS 12.8)
  message(FATAL_ERROR "${LOSSRT_NVCC} is CUDA ${nvcc_version}; lossrt needs 12.8 or later.")
endif()

file(REAL_PATH ${LOSSRT_NVCC} nvcc_path)
cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
cmake_path(GET nvcc_folder PARENT_PATH LOSSRT_CUDA_ROOT)

# Sets <folder> to where a compiler finds cuda.h, which must be of nvcc's release.
function(lossrt_locate_cuda_header folder compiler)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/cuda_header.c)
  file(WRITE ${probe} "#include <cuda.h>\nversion CUDA_VERSION\n")
  execute_process(COMMAND ${compiler} ${ARGN} -E -x c ${probe} OUTPUT_VARIABLE text
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "\n# 1 \"([^\"]*)/cuda\\.h\"" marker "${text}")
  file(REAL_PATH ${CMAKE_MATCH_1} found)
  if(NOT text MATCHES "\nversion[^;]*[ \n]${nvcc_cuda_version}\n")
    message(FATAL_ERROR "${compiler} takes ${found}/cuda.h, which is another toolkit's: "
                        "${LOSSRT_NVCC} is CUDA ${nvcc_version}. Install that release's headers, "
                        "and take the other's folder out of CPATH and CXXFLAGS.")
  endif()
  set(${folder} ${found} PARENT_SCOPE)
endfunction()

# nvcc knows its own layout: NVIDIA's installer, the wheels, conda and Debian each have another.
lossrt_locate_cuda_header(cuda_headers ${LOSSRT_NVCC} -Wno-deprecated-gpu-targets)
separate_arguments(host_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
lossrt_locate_cuda_header(hosts_choice ${CMAKE_CXX_COMPILER} ${host_flags} -isystem ${cuda_headers})
set(LOSSRT_CUDA_INCLUDE_DIR ${cuda_headers} CACHE INTERNAL "The folder of nvcc's cuda.h")

add_library(lossrt_cuda_headers INTERFACE)
target_include_directories(lossrt_cuda_headers SYSTEM INTERFACE ${LOSSRT_CUDA_INCLUDE_DIR})
