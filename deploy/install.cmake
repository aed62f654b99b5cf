# What `cmake --install` and CPack deliver.

# For --version: the libraries that cannot be asked at run time.
pkg_check_modules(AVRO_PACKAGE QUIET avro-c)
set_source_files_properties(src/cli/commands/version.c PROPERTIES COMPILE_DEFINITIONS
  "SNAPCDC_BUILT_WITH=\"simdjson ${simdjson_VERSION}, Avro C ${AVRO_PACKAGE_VERSION}, snappy ${LIBRARIES_snappy_VERSION}\"")

include(GNUInstallDirs)
install(TARGETS snapcdc)
# The image is built without the manual.
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs schemas TYPE DOC OPTIONAL)
install(DIRECTORY deploy/monitoring TYPE DOC)
install(FILES deploy/systemd/snapcdc.ini deploy/systemd/capture.ini deploy/systemd/poll.ini
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME snapcdc.conf)
install(FILES deploy/systemd/snapcdc-capture@.timer DESTINATION lib/systemd/system)
foreach(unit snapcdc.service snapcdc-apply.service snapcdc-poll.service snapcdc-capture@.service)
  install(FILES deploy/systemd/${unit} DESTINATION lib/systemd/system)
  install(FILES deploy/systemd/sandbox.conf DESTINATION lib/systemd/system/${unit}.d)
endforeach()

# The program writes these itself, from its tables, when it is installed.
function(install_help topic folder name)
  set(file ${PROJECT_BINARY_DIR}/help/${name})
  install(CODE "
    file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/help\")
    execute_process(COMMAND \"$<TARGET_FILE:snapcdc>\" help ${topic} OUTPUT_FILE \"${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()
install_help(man man/man1 snapcdc.1)
install_help(bash bash-completion/completions snapcdc)
install_help(zsh zsh/vendor-completions _snapcdc)
install_help(fish fish/vendor_completions.d snapcdc.fish)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The snapcdc project")
set(CPACK_PACKAGE_DESCRIPTION "Reads full snapshots of a table from Kafka, files or databases, and
publishes the rows that are new, changed or deleted.")
set(CPACK_PACKAGE_FILE_NAME snapcdc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Symbol versions alone would allow a librdkafka whose behaviour the program has never met.
# libmariadb and libodbc are loaded on demand, so the linker does not name them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "librdkafka1 (>= 2.0.2), libarchive13 | libarchive13t64, libmariadb3, libodbc2, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
