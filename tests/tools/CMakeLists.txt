find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(command ${PROJECT_SOURCE_DIR}/tools/command)
add_executable(test_mesh test_mesh.c mesh_checks.c)
add_executable(test_nmsh test_nmsh.c box_file.c mesh_checks.c)
add_executable(test_re2 test_re2.c box_file.c mesh_checks.c)
add_executable(test_json test_json.c ${command}/json.c)
target_include_directories(test_json PRIVATE ${command})
foreach(name mesh nmsh re2 json)
  target_link_libraries(test_${name} PRIVATE seam_mesh PkgConfig::cmocka m)
  add_test(NAME tools.${name} COMMAND test_${name})
  set_tests_properties(tools.${name} PROPERTIES TIMEOUT 600)
endforeach()

add_executable(faulty_seam faulty_seam.c $<TARGET_OBJECTS:seam_command>)
target_link_libraries(faulty_seam PRIVATE seam_measure seam_oracle)
target_link_options(faulty_seam PRIVATE LINKER:--wrap=seam_gs_apply,--wrap=seam_allgather_begin)

string(JOIN " " launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
set(environment ${SEAM_TEST_ENVIRONMENT} SEAM_LAUNCHER=${launcher}
  SEAM_COMMAND=$<TARGET_FILE:seam_command> SEAM_FAULTY_COMMAND=$<TARGET_FILE:faulty_seam>)
foreach(part Usage Info Check Bench Tune)
  string(TOLOWER tools.command.${part} name)
  add_test(NAME ${name}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py ${part})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT "${environment}")
endforeach()

# Each benchmark verifies its results, so a tiny run tests it and compares Seam with PetscSF.
if(SEAM_BENCH)
  foreach(benchmark sum fields invariant features transports setup forest forest-setup)
    seam_add_mpi_test(tools.compare.${benchmark} RANKS 2
      COMMAND seam-compare ${benchmark} --order 3 --size 2000 --components 1,3 --time 0.001)
  endforeach()
endif()
