cmake_minimum_required(VERSION 3.22)
project(InfoFlow VERSION 0.1.0 LANGUAGES C CXX)

option(INFOFLOW_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INFOFLOW_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Warnings.cmake)
include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(models)
add_subdirectory(ifm)
add_subdirectory(apps)

if(INFOFLOW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
