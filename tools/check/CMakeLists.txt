# The oracle and the checks built on it. Whoever links this chooses which build of lossrt it calls.
add_library(lossrt_check STATIC
            arena.cpp bounds.cpp case.cpp error_record.cpp format.cpp generator.cpp invariance.cpp
            judge.cpp reference.cpp runner.cpp skus.cpp staging.cpp sweep.cpp values.cpp verify.cpp)
target_link_libraries(lossrt_check PUBLIC lossrt_device Threads::Threads
                                   PRIVATE fmt::fmt-header-only)
# The oracle visits billions of elements, so even a debug build optimises it.
target_compile_options(lossrt_check PRIVATE -O2)
