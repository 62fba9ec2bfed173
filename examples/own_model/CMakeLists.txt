# A project of its own. It uses an installed InfoFlow or, given INFOFLOW_GIT, fetches and builds one.
cmake_minimum_required(VERSION 3.22)
project(OwnModel CXX)

if(INFOFLOW_GIT)
  include(FetchContent)
  FetchContent_Declare(InfoFlow GIT_REPOSITORY ${INFOFLOW_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(InfoFlow)
else()
  find_package(InfoFlow 0.2 REQUIRED)
endif()

add_executable(own_model main.cpp)
target_link_libraries(own_model PRIVATE InfoFlow::flow)
