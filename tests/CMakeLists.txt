find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Lets Open MPI and MPICH run as any user, on any core count, and only on this machine.
set(SEAM_TEST_ENVIRONMENT
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  HYDRA_IFACE=lo UCX_TLS=sm,self
  SEAM_OPTIONS= XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
  OCL_ICD_VENDORS=none # compiling kernels is slow, so only the device tests see OpenCL
  # MPI libraries leak, so support/allocations.c checks Seam's own blocks instead.
  ASAN_OPTIONS=detect_leaks=0:allow_user_segv_handler=0:allocator_may_return_null=1
  UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1)

# seam_add_mpi_test(NAME COMMAND program [args...] RANKS n... [SHORT n...] [LARGE]
#                   [ENVIRONMENT VAR=value...])
# Adds a test NAME.n for each rank count. `program` is a target or a path. The counts in SHORT get
# the label `short`. LARGE tests run only with `ctest -C large -L large`, and
# `ONLY device` does the same with that word.
function(seam_add_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LARGE" "ONLY" "COMMAND;RANKS;SHORT;ENVIRONMENT")
  list(POP_FRONT arg_COMMAND program)
  if(TARGET ${program})
    set(program $<TARGET_FILE:${program}>)
  endif()
  if(arg_LARGE)
    set(arg_ONLY large)
  endif()
  if(arg_ONLY)
    set(only CONFIGURATIONS ${arg_ONLY})
  endif()
  foreach(ranks IN LISTS arg_RANKS)
    add_test(NAME ${name}.${ranks} ${only}
      COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
              ${program} ${MPIEXEC_POSTFLAGS} ${arg_COMMAND})
    set_tests_properties(${name}.${ranks} PROPERTIES TIMEOUT 600 PROCESSORS ${ranks}
      ENVIRONMENT "${SEAM_TEST_ENVIRONMENT};${arg_ENVIRONMENT}")
    if(arg_ONLY)
      set_tests_properties(${name}.${ranks} PROPERTIES LABELS ${arg_ONLY})
    elseif(ranks IN_LIST arg_SHORT)
      set_tests_properties(${name}.${ranks} PROPERTIES LABELS short)
    endif()
  endforeach()
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
