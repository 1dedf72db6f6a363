# Found by file, because neither Debian nor ONNX Runtime's phone packages ship CMake packages for them.
set(EDGE_RUNTIME_LIBRARIES "")

macro(edge_runtime_find name header)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES onnxruntime)
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "The library ${name} or its header ${header} was not found. "
      "Add its folder to CMAKE_PREFIX_PATH, or set ${name}_LIBRARY and ${name}_INCLUDE_DIR.")
  endif()
  if(NOT TARGET EdgeRuntime::${name})
    add_library(EdgeRuntime::${name} UNKNOWN IMPORTED)
    set_target_properties(EdgeRuntime::${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  endif()
  list(APPEND EDGE_RUNTIME_LIBRARIES EdgeRuntime::${name})
endmacro()

edge_runtime_find(onnxruntime onnxruntime_c_api.h)
edge_runtime_find(utf8proc utf8proc.h)
edge_runtime_find(pcre2-32 pcre2.h)
edge_runtime_find(mbedcrypto mbedtls/md.h)
