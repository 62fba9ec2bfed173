execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(_native PRIVATE infoflow_ifm)
# PyTorch has CUDA's runtime and other libraries too, and neither copy may stand in for the other.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
# A process keeps the first copy of a shared library that it loads, and PyTorch fails with an older NCCL or cuDNN than
# its own. Looking among its copies first lets the two be imported in either order.
set(pytorch_libraries torch nvidia/cudnn nvidia/nccl nvidia/cublas nvidia/cu${CUDAToolkit_VERSION_MAJOR})
list(TRANSFORM pytorch_libraries REPLACE ".+" "$ORIGIN/../\\0/lib")
set_target_properties(_native PROPERTIES INSTALL_RPATH "${pytorch_libraries}")

# For the message of a failed import.
set(packages ${INFOFLOW_SYSTEM_PACKAGES})
if(INFOFLOW_WITH_MPI)
  list(APPEND packages libopenmpi-dev)
endif()
list(REMOVE_DUPLICATES packages)
list(JOIN packages " " packages)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/system-packages.txt "${packages}\n")

# The wheel has this component alone, and no other installation has it.
if(SKBUILD)
  install(TARGETS _native DESTINATION infoflow COMPONENT wheel)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/system-packages.txt DESTINATION infoflow COMPONENT wheel)
  install(TARGETS ifm DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
