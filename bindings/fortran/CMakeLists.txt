# Copied, because the header's own folder holds others that would not suit the C compiler.
configure_file(${SEAM_FORTRAN_HEADER} descriptors/ISO_Fortran_binding.h COPYONLY)

# Each enumeration of seam.h, in Fortran.
set(header ${PROJECT_SOURCE_DIR}/include/seam.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX REPLACE "/\\*[^*]*\\*+([^*/][^*]*\\*+)*/" "" text "${text}")
string(REGEX MATCHALL "enum {[^}]*}" enumerations "${text}")
string(REGEX REPLACE "enum {[ \n]*" "enum, bind(c)\nenumerator :: " enumerations "${enumerations}")
string(REGEX REPLACE ",[ \n]*SEAM_" "\nenumerator :: SEAM_" enumerations "${enumerations}")
string(REGEX REPLACE "[, \n]*};?" "\nend enum\n" enumerations "${enumerations}")
file(CONFIGURE OUTPUT enumerations.inc CONTENT "${enumerations}")

set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
add_library(seam_fortran SHARED
  c_interface.f90 collectives.f90 creations.f90 devices.f90 exchanges.f90 handles.f90 queries.f90
  seam.f90 types.f90 create.c devices.c exchanges.c fields.c report.c)
add_library(Seam::fortran ALIAS seam_fortran)
target_include_directories(seam_fortran SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/descriptors)
target_include_directories(seam_fortran PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/adapters/common
  PUBLIC $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/seam>)
# The program brings MPI's Fortran half, so the module itself needs only the C one.
target_link_libraries(seam_fortran PRIVATE seam_bindings)
target_compile_options(seam_fortran PRIVATE
  "$<$<OR:$<COMPILE_LANGUAGE:C>,$<Fortran_COMPILER_ID:GNU>>:${SEAM_WARNINGS}>")
get_target_property(soversion seam SOVERSION)
set_target_properties(seam_fortran PROPERTIES EXPORT_NAME fortran LINKER_LANGUAGE C
  Fortran_MODULE_DIRECTORY ${modules} VERSION ${PROJECT_VERSION} SOVERSION ${soversion})

install(TARGETS seam_fortran EXPORT SeamTargets)
install(DIRECTORY ${modules}/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/seam)
file(RELATIVE_PATH to_modules ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR}/seam)
configure_file(seam-fortran.pc.in seam-fortran.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/seam-fortran.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
