# INFOFLOW_QUICK shortens a first build of ifm, and leaves all of its arithmetic as fast. It must come before Cuda.cmake.
option(INFOFLOW_QUICK "Build sooner: precompile headers, optimise plumbing less, and leave out CUDA if there is no GPU" OFF)
if(NOT INFOFLOW_QUICK)
  return()
endif()

# Not in the cache, so that the next full build has CUDA again.
set(has_driver OFF)
foreach(sign /proc/driver/nvidia/version /dev/nvidiactl /dev/dxg)  # the last is WSL's
  if(EXISTS ${sign})
    set(has_driver ON)
  endif()
endforeach()
if(NOT has_driver AND "${INFOFLOW_CUDA}" MATCHES "^(AUTO)?$")
  set(INFOFLOW_CUDA OFF)
  message(STATUS "This machine has no NVIDIA GPU, so this quick build leaves out CUDA. 'cmake --preset default' adds it.")
endif()

function(infoflow_shorten_build)
  if(NOT TARGET ifm)
    return()
  endif()
  file(GLOB plumbing engine/ops/*.cpp ifm/export/*.cpp ifm/hub/*.cpp ifm/run/*.cpp ifm/settings/*.cpp ifm/training/*.cpp)
  set_property(SOURCE ${plumbing} TARGET_DIRECTORY infoflow_engine infoflow_ifm APPEND PROPERTY COMPILE_OPTIONS -O1)
  foreach(target infoflow_models ifm)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()
  foreach(target infoflow_engine infoflow_models infoflow_ifm ifm)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <deque> <filesystem> <fmt/core.h> <functional>
                              <map> <memory> <numeric> <optional> <span> <string> <unordered_set> <vector>)
  endforeach()
endfunction()
cmake_language(DEFER CALL infoflow_shorten_build)
