find_package(GTest REQUIRED)
find_package(Boost REQUIRED COMPONENTS context)

# Runs the cases whose names say "cuda" as a test of their own, which reports "skipped" where there is no GPU.
function(add_device_tests program)
  add_test(NAME ${program}.cpu COMMAND ${program} --gtest_filter=-*cuda* --gtest_brief=1)
  add_test(NAME ${program}.cuda COMMAND ${program} --gtest_filter=*cuda* --gtest_brief=1)
  set_tests_properties(${program}.cuda PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests.\n.  SKIPPED")
endfunction()

add_library(reference STATIC reference/losses.cpp reference/maps.cpp)
target_link_libraries(reference PUBLIC infoflow_kernel_headers)

# One table of cases serves the real back ends and the emulator. It calls the CUDA back end only through dispatch.h.
file(GLOB kernel_cases CONFIGURE_DEPENDS kernels/*_cases.cpp kernels/rig.cpp)
add_library(kernel_cases OBJECT ${kernel_cases})
target_compile_definitions(kernel_cases PRIVATE INFOFLOW_WITH_CUDA)
target_compile_options(kernel_cases PRIVATE -O1)
target_link_libraries(kernel_cases PUBLIC reference infoflow_cpu GTest::gtest_main)

add_executable(kernel_tests kernels/real_machines.cpp)
if(INFOFLOW_WITH_CUDA)
  target_sources(kernel_tests PRIVATE kernels/cudnn_descriptors_test.cpp)
  target_include_directories(kernel_tests SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  target_link_libraries(kernel_tests PRIVATE kernel_cases infoflow_kernels CUDA::toolkit ${CUDNN_LIBRARY})
else()
  target_sources(kernel_tests PRIVATE ${kernel_cases})
  target_link_libraries(kernel_tests PRIVATE reference infoflow_kernels GTest::gtest_main)
endif()
add_device_tests(kernel_tests)
# oneDNN as it behaves on a CPU with no bf16 instructions.
add_test(NAME kernel_tests.old_cpu COMMAND kernel_tests --gtest_filter=*Convolution*avx2*:*Gemm*avx2* --gtest_brief=1)
set_tests_properties(kernel_tests.old_cpu PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)

foreach(isa avx2 avx512)
  if(TARGET infoflow_${isa})
    add_test(NAME isa_symbols.${isa} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/isa_symbols.sh ${isa} $<TARGET_OBJECTS:infoflow_${isa}> COMMAND_EXPAND_LISTS)
  endif()
endforeach()

add_subdirectory(simt)

file(GLOB library_tests CONFIGURE_DEPENDS engine/*.cpp examples/*.cpp ifm/*.cpp models/*.cpp)
add_executable(library_tests ${library_tests})
target_compile_options(library_tests PRIVATE -O1)
target_link_libraries(library_tests PRIVATE infoflow_ifm GTest::gmock_main ZLIB::ZLIB JPEG::JPEG PNG::PNG)
add_device_tests(library_tests)

add_executable(dump_step peer/dump_step.cpp)
target_link_libraries(dump_step PRIVATE infoflow_ifm)

add_test(NAME command_line COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/apps/command_line_test.sh $<TARGET_FILE:ifm>)
add_test(NAME get_data COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/apps/get_data_test.sh ${PROJECT_SOURCE_DIR}/scripts/get-data)
