cmake_minimum_required(VERSION 3.21)
project(EdgeRuntime VERSION 0.5.0 LANGUAGES C CXX)

option(BUILD_SHARED_LIBS "Build a shared library" ON)
option(EDGE_RUNTIME_EXAMPLE "Build the example program" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/EdgeRuntimeLibraries.cmake)
find_package(nlohmann_json 3.10 REQUIRED)

add_library(edge_runtime
  src/answering.cpp
  src/c_api.cpp
  src/graph.cpp
  src/manifest.cpp
  src/model.cpp
  src/rows.cpp
  src/self_test.cpp
  src/tagging.cpp
  src/tokenizer/added_tokens.cpp
  src/tokenizer/charsmap.cpp
  src/tokenizer/normalizers.cpp
  src/tokenizer/pattern.cpp
  src/tokenizer/pre_tokenizers.cpp
  src/tokenizer/subwords.cpp
  src/tokenizer/tokenizer.cpp
  src/tokenizer/unicode.cpp)
add_library(EdgeRuntime::edge_runtime ALIAS edge_runtime)
target_compile_features(edge_runtime PUBLIC cxx_std_17)
target_compile_options(edge_runtime PRIVATE -Wall -Wextra)
target_include_directories(edge_runtime
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(edge_runtime PRIVATE ${EDGE_RUNTIME_LIBRARIES} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_target_properties(edge_runtime PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  POSITION_INDEPENDENT_CODE ON
  INSTALL_RPATH_USE_LINK_PATH ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  # As one unit, the JSON library's templates compile once and not a dozen times.
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)

if(EDGE_RUNTIME_EXAMPLE)
  add_executable(edge_predict example/predict.c)
  target_link_libraries(edge_predict PRIVATE edge_runtime)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/EdgeRuntime)
configure_file(cmake/EdgeRuntimeConfig.cmake.in EdgeRuntimeConfig.cmake @ONLY)
write_basic_package_version_file(EdgeRuntimeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS edge_runtime EXPORT EdgeRuntimeTargets)
install(EXPORT EdgeRuntimeTargets NAMESPACE EdgeRuntime:: DESTINATION ${package})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES
  cmake/EdgeRuntimeLibraries.cmake
  ${PROJECT_BINARY_DIR}/EdgeRuntimeConfig.cmake
  ${PROJECT_BINARY_DIR}/EdgeRuntimeConfigVersion.cmake
  DESTINATION ${package})
