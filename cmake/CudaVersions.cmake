# Which cuDNN and which GPU architectures the CUDA back end can be built for.

# Sets `result` to the major version of the cuDNN whose headers are in `folder`, or to 0 if that is unknown.
function(infoflow_cudnn_major result folder)
  set(${result} 0 PARENT_SCOPE)
  if(EXISTS "${folder}/cudnn_version.h")
    file(STRINGS "${folder}/cudnn_version.h" lines REGEX "define +CUDNN_MAJOR")
    if(lines MATCHES "CUDNN_MAJOR +([0-9]+)")
      set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
    endif()
  endif()
endfunction()

# Sets `result` to those of the other arguments that name sm_75 or newer, or to our own list if none does.
function(infoflow_cuda_architectures result)
  set(kept ${ARGN})
  list(FILTER kept INCLUDE REGEX "^(75|[89][0-9]|[1-9][0-9][0-9])")
  # A plain 75 is nvcc's default, and stands for that GPU and all newer ones.
  if(NOT kept OR kept MATCHES "^75(-virtual)?$")
    # sm_80 code also runs on sm_86 and sm_89, and newer GPUs compile the PTX of sm_90.
    set(kept 75-real 80-real 90)
  endif()
  # The PTX of sm_75 has no bf16 products, so a newer GPU must never get it.
  list(TRANSFORM kept REPLACE "^75(-virtual)?$" 75-real)
  if(ARGN AND NOT "${kept}" STREQUAL "${ARGN}")
    message(STATUS "InfoFlow's kernels need sm_75 or newer, and sm_80 for PTX, so they are built for '${kept}' and not for '${ARGN}'.")
  endif()
  set(${result} ${kept} PARENT_SCOPE)
endfunction()
