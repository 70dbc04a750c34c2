# The programs export suite.c's stand-ins for Seam's calls, which count what the adapters do.
function(add_adapter_test name)
  add_executable(${name} ${name}.c suite.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -Wall -Wextra $<$<BOOL:${SEAM_WERROR}>:-Werror>)
  target_link_libraries(${name} PRIVATE ${ARGN} PkgConfig::cmocka ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
endfunction()

add_adapter_test(gslib Seam::gslib Seam::seam)
target_include_directories(gslib PRIVATE ${PROJECT_SOURCE_DIR}/adapters/gslib)
seam_add_mpi_test(gslib COMMAND gslib RANKS 1 2 3 5 SHORT 2)
seam_add_mpi_test(gslib.mpi COMMAND gslib RANKS 3 ENVIRONMENT SEAM_OPTIONS=transport=mpi)

# The code that takes communicators from Fortran must compile without MPI's Fortran types.
add_library(on_standard_abi OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/adapters/gslib/fortran.c)
target_include_directories(on_standard_abi PRIVATE $<TARGET_PROPERTY:seam_gslib,INCLUDE_DIRECTORIES>)
target_compile_definitions(on_standard_abi PRIVATE $<TARGET_PROPERTY:seam_gslib,COMPILE_DEFINITIONS>)
target_compile_options(on_standard_abi PRIVATE -Werror=implicit-function-declaration
  -include ${CMAKE_CURRENT_SOURCE_DIR}/standard_abi.h)
set_target_properties(on_standard_abi PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME gslib.standard_abi
  COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target on_standard_abi)
set_tests_properties(gslib.standard_abi PROPERTIES RUN_SERIAL ON)

function(add_misuse how words)
  seam_add_mpi_test(gslib.${how} COMMAND gslib ${how} RANKS 2 ENVIRONMENT ${ARGN})
  set_tests_properties(gslib.${how}.2 PROPERTIES
    PASS_REGULAR_EXPRESSION "gslib drop-in, on rank .: .*${words}" FAIL_REGULAR_EXPRESSION survived)
endfunction()
add_misuse(freed "the handle 0 has been freed")
add_misuse(ambiguous "the datatype is 2, which differs between")
add_misuse(disagreeing "prod")
add_misuse(leaving "rank 0 destroyed the plan")
add_misuse(bad_option "pigeon" SEAM_OPTIONS=transport=pigeon)

seam_add_mpi_test(gslib.report COMMAND gslib never_freeing RANKS 2 ENVIRONMENT SEAM_OPTIONS=report=on)
set_tests_properties(gslib.report.2 PROPERTIES PASS_REGULAR_EXPRESSION "seam: plan .*bytes sent")

if(TARGET seam_petsc)
  set(plugin -dll_append $<TARGET_FILE:seam_petsc> -sf_type seam -malloc_debug -malloc_dump)
  foreach(name petsc_forests petsc_clients)
    add_adapter_test(${name} PkgConfig::SEAM_PETSC MPI::MPI_C)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    # As in an unchanged program, libseam arrives only with the plug-in.
    add_dependencies(${name} seam_petsc)
  endforeach()
  seam_add_mpi_test(petsc_forests COMMAND petsc_forests ${plugin} RANKS 1 2 4)
  seam_add_mpi_test(petsc_clients COMMAND petsc_clients ${plugin} RANKS 3)
  seam_add_mpi_test(petsc_clients.untyped COMMAND petsc_clients ${plugin} -sf_seam_untyped RANKS 2)
  # -malloc_dump lists a leak, and still exits with 0.
  set_tests_properties(petsc_forests.1 petsc_forests.2 petsc_forests.4 petsc_clients.3
    petsc_clients.untyped.2 PROPERTIES FAIL_REGULAR_EXPRESSION "[0-9] bytes")
  seam_add_mpi_test(petsc_help COMMAND petsc_clients ${plugin} -help RANKS 2)
  set_tests_properties(petsc_help.2 PROPERTIES
    PASS_REGULAR_EXPRESSION "-sf_seam_options[^\n]*seam info.*-sf_seam_untyped")

  add_executable(petsc_quad petsc_quad.c)
  target_include_directories(petsc_quad PRIVATE ${PROJECT_SOURCE_DIR}/adapters/petsc)
  target_link_libraries(petsc_quad PRIVATE Seam::seam PkgConfig::SEAM_PETSC PkgConfig::cmocka)
  seam_add_mpi_test(petsc_quad COMMAND petsc_quad RANKS 1)
  set(petsc_program $<TARGET_FILE:petsc_clients>)
endif()

add_test(NAME install.adapters
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
          ${CMAKE_INSTALL_LIBDIR} ${MPI_C_COMPILER} ${MPIEXEC_EXECUTABLE} ${petsc_program})
set_tests_properties(install.adapters PROPERTIES
  LABELS install TIMEOUT 600 PROCESSORS 2 ENVIRONMENT "${SEAM_TEST_ENVIRONMENT}")
