# The modules that snapcdc loads on demand, so that no other command pays for starting their libraries.
# src/base/module.c looks for them beside the program, and then in ../lib/snapcdc.

set(module_folder lib/snapcdc)

get_target_property(core_sources core SOURCES)
list(FILTER core_sources EXCLUDE REGEX "_module\\.cpp$")
set_target_properties(core PROPERTIES SOURCES "${core_sources}")

function(add_module name)
  file(GLOB_RECURSE source CONFIGURE_DEPENDS src/${name}_module.cpp)
  add_library(${name}_module MODULE ${source})
  set_target_properties(${name}_module PROPERTIES PREFIX "" OUTPUT_NAME snapcdc-${name} CXX_STANDARD 20
    CXX_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  target_include_directories(${name}_module PRIVATE src)
  # The libraries do the work, and their headers are slow to compile with optimisation or sanitizers.
  target_compile_options(${name}_module PRIVATE ${strict} -O0 -g0 -fno-sanitize=all)
  target_link_libraries(${name}_module PRIVATE ${ARGN})
  add_dependencies(core ${name}_module)
  install(TARGETS ${name}_module DESTINATION ${module_folder})
endfunction()

pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET protobuf)
add_module(protobuf PkgConfig::PROTOBUF)

# A system copy of Apache Arrow, or else the one from deploy/install-arrow, which is then delivered too.
pkg_check_modules(PARQUET QUIET IMPORTED_TARGET parquet>=22)
set(user_cache $ENV{XDG_CACHE_HOME})
if(NOT user_cache)
  set(user_cache $ENV{HOME}/.cache)
endif()
set(SNAPCDC_ARROW ${user_cache}/snapcdc/arrow CACHE PATH "Where deploy/install-arrow put Apache Arrow")
file(GLOB arrow_libraries CONFIGURE_DEPENDS ${SNAPCDC_ARROW}/lib*.so.*)

if(PARQUET_FOUND)
  add_module(parquet PkgConfig::PARQUET)
  set_property(TARGET parquet_module APPEND PROPERTY INSTALL_RPATH ${PARQUET_LIBRARY_DIRS})
elseif(arrow_libraries)
  add_module(parquet ${arrow_libraries})
  target_include_directories(parquet_module SYSTEM PRIVATE ${SNAPCDC_ARROW}/include)
  file(COPY ${arrow_libraries} DESTINATION ${PROJECT_BINARY_DIR})
  install(FILES ${arrow_libraries} DESTINATION ${module_folder})
  install(DIRECTORY ${SNAPCDC_ARROW}/licenses/ DESTINATION share/doc/snapcdc/arrow)
else()
  message(WARNING "Building without Parquet. For it, run deploy/install-arrow and build again.")
endif()
