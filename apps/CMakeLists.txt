file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/apps/python/[^/]*$")
add_executable(ifm ${sources})
# CLI11 is all headers and slow to compile, so the files that include it are compiled as one.
list(FILTER sources INCLUDE REGEX "/apps/(arguments/[^/]*|main.cpp)$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP arguments)
set_target_properties(ifm PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_compile_definitions(ifm PRIVATE INFOFLOW_VERSION="${PROJECT_VERSION}"
  INFOFLOW_RANKS="$<IF:$<BOOL:${INFOFLOW_WITH_MPI}>,MPI,no MPI>, $<IF:$<BOOL:${INFOFLOW_WITH_NCCL}>,NCCL,no NCCL>")
target_link_libraries(ifm PRIVATE infoflow_ifm CLI11::CLI11 ${CSV_LIBRARY})
