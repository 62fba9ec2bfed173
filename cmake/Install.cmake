# What `cmake --install` and CPack give: ifm, the manual, and the libraries for find_package(InfoFlow).
include(CMakePackageConfigHelpers)

set(libraries kernel_headers cpu kernels engine models flow)
foreach(library ${libraries})
  set_target_properties(infoflow_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS infoflow_${library} EXPORT InfoFlow)
endforeach()
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/infoflow)
install(DIRECTORY kernels engine models DESTINATION ${headers} FILES_MATCHING PATTERN *.h PATTERN vector EXCLUDE)
install(FILES ifm/information_flow.h DESTINATION ${headers}/ifm)
install(DIRECTORY ifm/flow DESTINATION ${headers}/ifm FILES_MATCHING PATTERN *.h)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/InfoFlow)
install(EXPORT InfoFlow NAMESPACE InfoFlow:: FILE InfoFlowTargets.cmake DESTINATION ${package})
configure_file(cmake/InfoFlowConfig.cmake.in InfoFlowConfig.cmake @ONLY)
write_basic_package_version_file(InfoFlowConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/InfoFlowConfig.cmake ${PROJECT_BINARY_DIR}/InfoFlowConfigVersion.cmake DESTINATION ${package})

if(INFOFLOW_TRAINER)
  install(TARGETS ifm)
endif()
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_PACKAGE_NAME infoflow)
set(CPACK_PACKAGE_CONTACT "The InfoFlow authors")
set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# It is loaded only when it is needed, so no tool finds it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libvips42 | libvips42t64")
include(CPack)
