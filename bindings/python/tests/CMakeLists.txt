# Tests an installed wheel that holds this tree's library, so no kernel is compiled twice.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
add_test(NAME bindings.python_wheel
         COMMAND ${Python3_EXECUTABLE} -m pip install --quiet --no-index --no-deps --upgrade
                 --no-build-isolation --target ${site} ${PROJECT_SOURCE_DIR}
                 --config-settings=build-dir=${CMAKE_CURRENT_BINARY_DIR}/wheel
                 --config-settings=cmake.define.LOSSRT_PREBUILT_LIBRARY=$<TARGET_FILE:lossrt>
                 --config-settings=cmake.define.LOSSRT_WERROR=${LOSSRT_WERROR})
set_tests_properties(bindings.python_wheel PROPERTIES FIXTURES_SETUP python_wheel)

add_test(NAME bindings.python
         COMMAND ${Python3_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
# Without bytecode, each of the tests' processes takes ten seconds to import PyTorch.
set(bytecode PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode)
# It is the longest test, so it starts first.
set_tests_properties(bindings.python PROPERTIES FIXTURES_REQUIRED python_wheel COST 1000
                     ENVIRONMENT "PYTHONPATH=${site};OMP_NUM_THREADS=1;${bytecode}")
