add_executable(gaussian_information gaussian_information_main.cpp)
target_link_libraries(gaussian_information PRIVATE InfoFlow::flow)

# It is also a project of its own: see scripts/test-install.
add_executable(own_model own_model/main.cpp)
target_link_libraries(own_model PRIVATE InfoFlow::flow)
