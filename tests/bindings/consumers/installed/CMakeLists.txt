# A project that uses an installed lossrt, and enables no C++ for the static library to lean on.
cmake_minimum_required(VERSION 3.22)
project(installed LANGUAGES C)

find_package(lossrt 1.0 REQUIRED)

add_executable(shared softmax_classifier.c)
target_link_libraries(shared PRIVATE lossrt::lossrt)
add_executable(static softmax_classifier.c)
target_link_libraries(static PRIVATE lossrt::lossrt_static)
add_executable(loading load_at_run_time.c)
target_link_libraries(loading PRIVATE lossrt::headers)
