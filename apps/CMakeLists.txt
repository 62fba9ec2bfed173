file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ifm ${sources})
target_compile_definitions(ifm PRIVATE INFOFLOW_VERSION="${PROJECT_VERSION}"
  INFOFLOW_RANKS="$<IF:$<BOOL:${INFOFLOW_WITH_MPI}>,MPI,no MPI>, $<IF:$<BOOL:${INFOFLOW_WITH_NCCL}>,NCCL,no NCCL>")
target_link_libraries(ifm PRIVATE infoflow_ifm CLI11::CLI11 ${CSV_LIBRARY})
