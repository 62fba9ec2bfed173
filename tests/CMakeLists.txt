find_package(GTest REQUIRED)
find_package(Boost REQUIRED COMPONENTS context)

# Runs the cases whose names say "cuda" as a test of their own, which reports "skipped" where there is no GPU.
function(add_device_tests program)
  add_test(NAME ${program}.cpu COMMAND ${program} --gtest_filter=-*cuda* --gtest_brief=1)
  add_test(NAME ${program}.cuda COMMAND ${program} --gtest_filter=*cuda* --gtest_brief=1)
  set_tests_properties(${program}.cuda PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests.\n.  SKIPPED")
endfunction()

add_library(reference STATIC reference/losses.cpp reference/maps.cpp reference/transformer.cpp)
target_link_libraries(reference PUBLIC infoflow_kernel_headers)

# One table of cases serves the real back ends and the emulator. It calls the CUDA back end only through dispatch.h.
file(GLOB kernel_cases CONFIGURE_DEPENDS kernels/*_cases.cpp kernels/rig.cpp)
add_library(kernel_cases OBJECT EXCLUDE_FROM_ALL ${kernel_cases})
target_compile_definitions(kernel_cases PRIVATE INFOFLOW_WITH_CUDA)
target_compile_options(kernel_cases PRIVATE -O1)
target_link_libraries(kernel_cases PUBLIC reference infoflow_cpu GTest::gtest_main)

add_executable(kernel_tests kernels/real_machines.cpp)
if(INFOFLOW_WITH_CUDA)
  target_sources(kernel_tests PRIVATE kernels/advice_test.cpp kernels/cudnn_descriptors_test.cpp)
  target_include_directories(kernel_tests SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  target_link_libraries(kernel_tests PRIVATE kernel_cases infoflow_kernels GTest::gmock CUDA::toolkit ${CUDNN_LIBRARY})
else()
  target_sources(kernel_tests PRIVATE ${kernel_cases})
  target_link_libraries(kernel_tests PRIVATE reference infoflow_kernels GTest::gtest_main)
endif()
add_device_tests(kernel_tests)
# oneDNN as it behaves on a CPU with no bf16 instructions.
add_test(NAME kernel_tests.old_cpu COMMAND kernel_tests --gtest_filter=*Convolution*avx2*:*Gemm*avx2* --gtest_brief=1)
set_tests_properties(kernel_tests.old_cpu PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)

foreach(isa avx2 avx512)
  if(TARGET infoflow_${isa} AND NOT INFOFLOW_SANITIZE)
    add_test(NAME isa_symbols.${isa} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/isa_symbols.sh ${isa} $<TARGET_OBJECTS:infoflow_${isa}> COMMAND_EXPAND_LISTS)
  endif()
endforeach()

add_subdirectory(embedding)
if(NOT INFOFLOW_SANITIZE)  # the emulator always has its own
  add_subdirectory(simt)
endif()

file(GLOB library_tests CONFIGURE_DEPENDS engine/*.cpp examples/*.cpp fuzz/*_test.cpp ifm/*.cpp models/*.cpp)
add_executable(library_tests ${library_tests} fuzz/parsers.cpp)
target_compile_definitions(library_tests PRIVATE INFOFLOW_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_compile_options(library_tests PRIVATE -O1)
target_link_libraries(library_tests PRIVATE infoflow_ifm GTest::gmock_main ZLIB::ZLIB JPEG::JPEG PNG::PNG)
add_device_tests(library_tests)

# The engine's choice of a device and its count of memory, on a runtime that only pretends to have GPUs.
add_executable(device_tests device/device_test.cpp device/pretend_runtime.cpp ../engine/device.cpp ../engine/storage.cpp)
target_compile_options(device_tests PRIVATE -O1)
target_link_libraries(device_tests PRIVATE infoflow_cpu GTest::gmock)
add_test(NAME device_tests COMMAND device_tests --gtest_brief=1)
add_test(NAME cuda_versions COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/device/cuda_versions_test.cmake)

# Without libFuzzer it is only compiled.
add_library(fuzz_entry OBJECT fuzz/libfuzzer.cpp)
target_link_libraries(fuzz_entry PRIVATE infoflow_kernel_headers)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzz_parsers fuzz/parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_entry infoflow_ifm -fsanitize=fuzzer)
  # No parser calls these, and Clang 16 crashes when it instruments them.
  foreach(isa portable avx2 avx512)
    if(TARGET infoflow_${isa})
      target_compile_options(infoflow_${isa} PRIVATE -fno-sanitize=all -O0)
    endif()
  endforeach()
endif()

foreach(program dump_step dump_logits)
  add_executable(${program} peer/${program}.cpp)
  target_link_libraries(${program} PRIVATE infoflow_ifm)
endforeach()
add_executable(dump_vit peer/dump_vit.cpp)
target_link_libraries(dump_vit PRIVATE infoflow_models)

function(add_script_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/apps/${name}_test.sh ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()
add_script_test(command_line $<TARGET_FILE:ifm> ${PROJECT_SOURCE_DIR}/examples/make_images.py)
add_script_test(faults $<TARGET_FILE:ifm>)
add_script_test(own_images $<TARGET_FILE:ifm> ${PROJECT_SOURCE_DIR}/examples/make_images.py)
add_script_test(get_data ${PROJECT_SOURCE_DIR}/scripts/get-data)
if(INFOFLOW_WITH_MPI)
  add_executable(ranks_tests ranks/ranks_test.cpp)
  target_link_libraries(ranks_tests PRIVATE infoflow_ifm GTest::gmock)
  add_script_test(ranks $<TARGET_FILE:ifm> $<TARGET_FILE:ranks_tests> ${MPIEXEC_EXECUTABLE})
  add_script_test(mixed_ranks $<TARGET_FILE:device_tests> ${MPIEXEC_EXECUTABLE})
endif()
