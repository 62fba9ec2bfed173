file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(infoflow_models STATIC ${sources})
target_link_libraries(infoflow_models PUBLIC infoflow_engine)
