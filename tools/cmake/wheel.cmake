# What a wheel holds. Every binary lies in the package's folder, and finds the one library beside it.
set(binaries clinfer clinfer_builder clinfer_cli clinfer_python)
if(TARGET clinfer_ort)
  list(APPEND binaries clinfer_ort)
endif()
add_custom_target(clinfer_wheel)
add_dependencies(clinfer_wheel ${binaries})

# A wheel holds no links, so the library's file has the name by which it is looked for.
get_target_property(soversion clinfer SOVERSION)
set_target_properties(clinfer PROPERTIES VERSION ${soversion})
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN)
# Unlike a RUNPATH, an RPATH comes before $LD_LIBRARY_PATH, which may lead to another build of the library.
set_property(TARGET ${binaries} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)

install(TARGETS ${binaries} RUNTIME DESTINATION clinfer LIBRARY DESTINATION clinfer NAMELINK_SKIP)
install(DIRECTORY clinfer DESTINATION . PATTERN __pycache__ EXCLUDE)
install(FILES ${package}/primitives.py DESTINATION clinfer)
install(FILES _clinfer_command.py DESTINATION .)
if(CLINFER_LICENSES)
  install(DIRECTORY ${CLINFER_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party)
endif()
