add_executable(transports ../support/main.c between_nodes.c transports.c)
target_link_libraries(transports PRIVATE seam_test_support)
seam_add_mpi_test(transports COMMAND transports RANKS 2 5 SHORT 2)
# A build tree's run path has empty items, so libseam would find the stand-in in this folder.
set_tests_properties(transports.2 PROPERTIES WORKING_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(tofucom SHARED tofu_stand_in.c)
target_include_directories(tofucom PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tofucom PRIVATE _GNU_SOURCE)
target_compile_options(tofucom PRIVATE ${SEAM_WARNINGS})

# The transports that need a runtime go through the same programs, in runs of their own.
set(names utofu)
foreach(name openshmem caf)
  if(TARGET seam_${name})
    string(APPEND names ,${name})
    seam_add_mpi_test(check_${name} COMMAND seam_command check --options "transport=${name} isa=generic"
                      RANKS 1 2)
  endif()
endforeach()
set(environment SEAM_TEST_TRANSPORTS=${names}
                LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}:$ENV{LD_LIBRARY_PATH})
set(sample "@(*any_order|*slow_rank*|*lopsided*)")
seam_add_mpi_test(runtimes.conformance COMMAND conformance RANKS 2 ENVIRONMENT ${environment})
seam_add_mpi_test(runtimes.conformance_sample COMMAND conformance ${sample} RANKS 3 5 8
                  ENVIRONMENT ${environment})
seam_add_mpi_test(runtimes.conformance COMMAND conformance RANKS 3 5 8 LARGE
                  ENVIRONMENT ${environment})
seam_add_mpi_test(runtimes.guarantees COMMAND guarantees "!(*many_plans|five_thousand*)" RANKS 2
                  ENVIRONMENT ${environment})
seam_add_mpi_test(runtimes.guarantees COMMAND guarantees RANKS 3 LARGE ENVIRONMENT ${environment})
seam_add_mpi_test(runtimes.transports COMMAND transports RANKS 3 ENVIRONMENT ${environment})

# libseam loads the module that lies beside it, so this one gets a link to libseam for company.
if(TARGET seam_openshmem)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/shmem_1_5)
  add_library(put_signal_module MODULE ${PROJECT_SOURCE_DIR}/src/transport/modules/openshmem.c)
  target_include_directories(put_signal_module PRIVATE shmem_1_5 ${SEAM_OPENSHMEM_INCLUDE_DIR})
  set_target_properties(put_signal_module PROPERTIES
    OUTPUT_NAME seam_openshmem LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_custom_command(TARGET put_signal_module POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
    $<TARGET_FILE:seam> ${folder}/$<TARGET_SONAME_FILE_NAME:seam>)
  seam_add_mpi_test(put_with_signal COMMAND conformance ${sample} RANKS 3
    ENVIRONMENT SEAM_TEST_TRANSPORTS=openshmem LD_LIBRARY_PATH=${folder}:$ENV{LD_LIBRARY_PATH})
endif()
