# The information-flow loss, for programs with models of their own.
file(GLOB flow_sources CONFIGURE_DEPENDS flow/*.cpp)
add_library(infoflow_flow STATIC ${flow_sources})
target_link_libraries(infoflow_flow PUBLIC infoflow_engine)

if(INFOFLOW_TRAINER)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${flow_sources})
  add_library(infoflow_ifm STATIC ${sources})
  target_link_libraries(infoflow_ifm PUBLIC infoflow_flow infoflow_models nlohmann_json::nlohmann_json
                        PRIVATE toml11::toml11 ZLIB::ZLIB JPEG::JPEG PNG::PNG ${EXIF_LIBRARY} ${CSV_LIBRARY} OpenMP::OpenMP_CXX)
  target_link_libraries(infoflow_ifm PRIVATE ${UTF8PROC_LIBRARY} ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})
  target_link_libraries(infoflow_ifm PRIVATE CURL::libcurl OpenSSL::Crypto)
  target_link_libraries(infoflow_ifm PRIVATE ${LBFGS_LIBRARY})
  target_link_libraries(infoflow_ifm PRIVATE ${ISAL_LIBRARY})
  target_include_directories(infoflow_ifm SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  set_property(SOURCE export/file.cpp PROPERTY COMPILE_DEFINITIONS INFOFLOW_VERSION="${PROJECT_VERSION}")
endif()
