# The oracle and the checks built on it. Whoever links this chooses which build of lossrt it calls.
add_library(lossrt_check STATIC bounds.cpp element.cpp reference.cpp)
target_include_directories(lossrt_check PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_compile_options(lossrt_check PRIVATE -O2)
