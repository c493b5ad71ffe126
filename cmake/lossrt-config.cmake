# Defines lossrt::lossrt, lossrt::lossrt_static and lossrt::headers.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/lossrt-targets.cmake")
