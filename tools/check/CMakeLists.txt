# The oracle and the checks built on it. Whoever links this chooses which build of lossrt it calls.
add_library(lossrt_check STATIC bounds.cpp format.cpp reference.cpp)
target_link_libraries(lossrt_check PUBLIC lossrt_device PRIVATE fmt::fmt-header-only Threads::Threads)
target_compile_options(lossrt_check PRIVATE -O2)
