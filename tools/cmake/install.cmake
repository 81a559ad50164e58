# What `cmake --install` and `cpack` deliver. The installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clinfer)
install(TARGETS clinfer EXPORT clinfer INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS clinfer_builder DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY api/clinfer TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# A user of the shared library needs no other package, so its targets are the whole configuration.
install(EXPORT clinfer NAMESPACE clinfer:: FILE clinfer-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clinfer-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/clinfer-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH library_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/clinfer.pc.in clinfer.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clinfer.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET clinfer_cli)
  file(RELATIVE_PATH program_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(clinfer_cli PROPERTIES INSTALL_RPATH $ORIGIN/${program_to_library})
  install(TARGETS clinfer_cli)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The clinfer authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The library, its headers and its command line.")
  include(CPack)
endif()
