file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(infoflow_engine STATIC ${sources})
target_link_libraries(infoflow_engine PUBLIC infoflow_kernels PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
