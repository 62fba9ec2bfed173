# The shipped CUDA sources, compiled as C++ against the twin of their intrinsics header.
file(GLOB shipped_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
set_source_files_properties(${shipped_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++)
add_library(emulated_kernels OBJECT emulator.cpp libraries.cpp warp_operations.cpp ${shipped_kernels})
set(sanitizers -fsanitize=address,alignment,signed-integer-overflow,shift -fno-sanitize-recover=all)
target_include_directories(emulated_kernels BEFORE PUBLIC twin)
target_compile_options(emulated_kernels PUBLIC -O1 -g1 -fno-strict-aliasing -Wno-unknown-pragmas ${sanitizers})
target_link_options(emulated_kernels PUBLIC ${sanitizers})
target_link_libraries(emulated_kernels PUBLIC reference Boost::context)

add_executable(simt_tests emulator_test.cpp runtime.cpp)
target_link_libraries(simt_tests PRIVATE emulated_kernels kernel_cases)
add_test(NAME simt_tests COMMAND simt_tests --gtest_brief=1)

# The libraries as they are shipped, in which the emulator takes the place of the kernels and of CUDA's runtime.
if(INFOFLOW_WITH_CUDA)
  file(GLOB step_tests CONFIGURE_DEPENDS steps/*.cpp)
  add_executable(step_tests ${step_tests})
  target_include_directories(step_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(step_tests PRIVATE emulated_kernels infoflow_ifm GTest::gmock_main)
  # The real runtime is still linked, for the calls that no test reaches.
  target_link_options(step_tests PRIVATE LINKER:--allow-multiple-definition)
  add_test(NAME step_tests COMMAND step_tests --gtest_brief=1)
endif()
