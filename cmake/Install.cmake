# Installs the library, its header, a pkg-config file and a CMake package. The installed tree can
# be moved: each file finds the others by a relative path.
include(CMakePackageConfigHelpers)
include(CheckSymbolExists)

# Before 1.0, a minor version may change the ABI.
set_target_properties(seam PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Compiled as C++, mpi.h would pull in the bindings that MPI 3 dropped, and their extra library.
set(no_cxx_bindings OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_definitions(seam INTERFACE ${no_cxx_bindings})

install(TARGETS seam EXPORT SeamTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/seam.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/seam)

# The flags that let a plain compiler use this build's MPI.
function(seam_mpi_flags cflags_out libs_out)
  set(includes ${MPI_C_INCLUDE_DIRS})
  set(libraries ${MPI_C_LIBRARIES})
  if(NOT libraries)
    # The compiler is itself MPI's wrapper, so FindMPI reports nothing.
    find_path(SEAM_MPI_HEADER_DIR mpi.h HINTS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED)
    set(includes ${SEAM_MPI_HEADER_DIR})
    set(names ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
    list(FILTER names INCLUDE REGEX mpi)
    foreach(name IN LISTS names)
      find_library(SEAM_MPI_${name} ${name} HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
      list(APPEND libraries ${SEAM_MPI_${name}})
    endforeach()
  endif()

  set(definitions ${MPI_C_COMPILE_DEFINITIONS} ${no_cxx_bindings})
  list(TRANSFORM includes PREPEND -I)
  list(TRANSFORM definitions PREPEND -D)
  set(cflags ${includes} ${definitions} ${MPI_C_COMPILE_OPTIONS})
  list(JOIN cflags " " cflags)
  list(JOIN libraries " " libraries)
  set(${cflags_out} "${cflags}" PARENT_SCOPE)
  set(${libs_out} "${MPI_C_LINK_FLAGS} ${libraries}" PARENT_SCOPE)
endfunction()

function(seam_install_pkg_config)
  seam_mpi_flags(mpi_cflags mpi_libs)
  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
  cmake_path(APPEND libdir [[${prefix}]] ${CMAKE_INSTALL_LIBDIR})
  cmake_path(APPEND includedir [[${prefix}]] ${CMAKE_INSTALL_INCLUDEDIR})
  set(rpath [[-Wl,-rpath,${libdir}]])
  if(CMAKE_SKIP_RPATH OR CMAKE_SKIP_INSTALL_RPATH)
    set(rpath "")
  endif()
  configure_file(${CMAKE_CURRENT_LIST_DIR}/seam.pc.in seam.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/seam.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

function(seam_install_cmake_package)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
  check_symbol_exists(OPEN_MPI mpi.h SEAM_WITH_OPEN_MPI)
  set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/Seam)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/SeamConfig.cmake.in package/SeamConfig.cmake @ONLY)
  write_basic_package_version_file(package/SeamConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${destination})
  install(EXPORT SeamTargets NAMESPACE Seam:: DESTINATION ${destination})
endfunction()

seam_install_pkg_config()
seam_install_cmake_package()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_NAME seam)
  include(CPack)
endif()
