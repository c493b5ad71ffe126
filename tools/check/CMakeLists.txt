# The oracle and the checks built on it. Whoever links this chooses which build of lossrt it calls.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lossrt_check STATIC ${sources})
target_link_libraries(lossrt_check PUBLIC lossrt_device Threads::Threads
                                   PRIVATE fmt::fmt-header-only)
# The oracle visits billions of elements, so even a debug build optimises it.
target_compile_options(lossrt_check PRIVATE -O2)
