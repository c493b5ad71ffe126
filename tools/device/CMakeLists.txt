add_library(lossrt_device STATIC device.cpp driver.cpp elements.cpp)
target_include_directories(lossrt_device PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(lossrt_device PUBLIC lossrt_tables lossrt_cuda_headers PRIVATE ${CMAKE_DL_LIBS})
