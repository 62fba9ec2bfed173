file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(infoflow_ifm STATIC ${sources})
target_link_libraries(infoflow_ifm PUBLIC infoflow_models nlohmann_json::nlohmann_json
                      PRIVATE toml11::toml11 ZLIB::ZLIB JPEG::JPEG PNG::PNG ${EXIF_LIBRARY} OpenMP::OpenMP_CXX)
