# The information-flow loss, for programs with models of their own.
add_library(infoflow_flow STATIC information_flow.cpp)
target_link_libraries(infoflow_flow PUBLIC infoflow_engine)

if(INFOFLOW_TRAINER)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/information_flow.cpp)
  add_library(infoflow_ifm STATIC ${sources})
  target_link_libraries(infoflow_ifm PUBLIC infoflow_flow infoflow_models nlohmann_json::nlohmann_json
                        PRIVATE toml11::toml11 ZLIB::ZLIB JPEG::JPEG PNG::PNG ${EXIF_LIBRARY} ${CSV_LIBRARY} OpenMP::OpenMP_CXX)
  target_link_libraries(infoflow_ifm PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()
