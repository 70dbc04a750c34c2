# These run with `ctest -C device -L device` once the target device_programs is built, since
# compiling kernels takes a while.
set(src ${PROJECT_SOURCE_DIR}/src)
find_package(Threads REQUIRED)
find_program(SEAM_CXX NAMES c++ g++ clang++ REQUIRED)

add_library(device_library OBJECT EXCLUDE_FROM_ALL ${src}/device/library.c)
seam_internal_target(device_library)

# One library under the names of all four, in a folder that only these tests search.
add_library(gpu_stand_in SHARED EXCLUDE_FROM_ALL stand_in/compiler.c stand_in/driver.c
  stand_in/grid.c stand_in/memory.c stand_in/streams.c)
set(stand_ins ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
set_target_properties(gpu_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_ins})
target_include_directories(gpu_stand_in PRIVATE ${src})
target_compile_options(gpu_stand_in PRIVATE -Wall -Wextra)
set_source_files_properties(stand_in/compiler.c stand_in/driver.c stand_in/memory.c
  stand_in/streams.c PROPERTIES COMPILE_OPTIONS -finstrument-functions) # counts the driver's calls
# Its compiled kernels depend on these two files.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  stand_in/builtins.hpp stand_in/compiler.c)
file(READ stand_in/builtins.hpp builtins)
file(READ stand_in/compiler.c compiler)
string(MD5 hash "${builtins}${compiler}")
string(SUBSTRING ${hash} 0 15 hash)
target_compile_definitions(gpu_stand_in PRIVATE _GNU_SOURCE COMPILER="${SEAM_CXX}"
  BUILTINS_HASH=0x${hash}
  CACHE="${stand_ins}/kernels" BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/builtins.hpp")
target_link_libraries(gpu_stand_in PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gpu_stand_in PRIVATE LINKER:-Bsymbolic-functions)
file(MAKE_DIRECTORY ${stand_ins})
foreach(name libcuda.so.1 libnvrtc.so.13 libnvrtc-builtins.so.13.0 libamdhip64.so.7 libhiprtc.so.7)
  file(CREATE_LINK libgpu_stand_in.so ${stand_ins}/${name} SYMBOLIC)
endforeach()

foreach(library nccl nvshmem aware_mpi metal)
  add_library(${library}_stand_in SHARED EXCLUDE_FROM_ALL stand_in/${library}.c)
  set_target_properties(${library}_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_ins})
  target_include_directories(${library}_stand_in PRIVATE ${src})
  target_compile_options(${library}_stand_in PRIVATE -Wall -Wextra)
  target_compile_definitions(${library}_stand_in PRIVATE _GNU_SOURCE)
  target_link_libraries(${library}_stand_in PRIVATE gpu_stand_in MPI::MPI_C)
endforeach()
file(CREATE_LINK libnccl_stand_in.so ${stand_ins}/libnccl.so.2 SYMBOLIC)
file(CREATE_LINK libnccl_stand_in.so ${stand_ins}/librccl.so.1 SYMBOLIC)
file(CREATE_LINK libnvshmem_stand_in.so ${stand_ins}/libnvshmem_host.so.3 SYMBOLIC)

# Preloaded, a library answers to the path that it has as its soname.
add_library(objc_stand_in SHARED EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
set_target_properties(objc_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_ins})
set_target_properties(objc_stand_in metal_stand_in PROPERTIES NO_SONAME ON)
target_compile_definitions(metal_stand_in PRIVATE METAL_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/metal")
target_link_options(metal_stand_in PRIVATE
  LINKER:-soname,/System/Library/Frameworks/Metal.framework/Metal)
target_link_options(objc_stand_in PRIVATE LINKER:-soname,/usr/lib/libobjc.A.dylib,--no-as-needed)
target_link_libraries(objc_stand_in PRIVATE metal_stand_in)

add_executable(device_tests EXCLUDE_FROM_ALL ../support/main.c
  cache.c collectives.c costs.c errors.c memory.c native.c placement.c streams.c tiles.c
  $<TARGET_OBJECTS:device_library>)
target_include_directories(device_tests PRIVATE ${src})
target_compile_definitions(device_tests PRIVATE _GNU_SOURCE)
target_link_libraries(device_tests PRIVATE seam_test_support)

add_executable(device_collectives EXCLUDE_FROM_ALL ../support/main.c collective_kernel.c native.c
  ../collectives/dots.c ../collectives/guarantees.c ../collectives/layout.c ../collectives/results.c
  $<TARGET_OBJECTS:device_library>)
target_include_directories(device_collectives PRIVATE ${src} ../collectives)
target_link_libraries(device_collectives PRIVATE seam_test_support)

add_executable(device_transports EXCLUDE_FROM_ALL ../support/main.c
  memory.c native.c streams.c transport_faults.c transport_order.c transports.c
  $<TARGET_OBJECTS:device_library>)
target_include_directories(device_transports PRIVATE ${src})
target_link_libraries(device_transports PRIVATE seam_test_support)

set(opencl OCL_ICD_VENDORS=/etc/OpenCL/vendors POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl
  POCL_MAX_PTHREAD_COUNT=2)
set(cuda LD_LIBRARY_PATH=${stand_ins}:$ENV{LD_LIBRARY_PATH} XDG_CACHE_HOME=${stand_ins}/${hash})
set(hip ${cuda})
set(metal ${cuda} LD_PRELOAD=${stand_ins}/libmetal_stand_in.so:${stand_ins}/libobjc_stand_in.so)

function(seam_add_device_test device name)
  seam_add_mpi_test(device.${device}.${name} ${ARGN} ONLY device
    ENVIRONMENT SEAM_TEST_DEVICE=${device} ${${device}})
endfunction()

# The first fills PoCL's cache for the rest.
seam_add_device_test(opencl check RANKS 1 2 3
  COMMAND seam_command check --options "device=opencl transport=mpi")
set_tests_properties(device.opencl.check.1 PROPERTIES FIXTURES_SETUP kernels)
seam_add_device_test(opencl conformance RANKS 3 COMMAND conformance)
set_tests_properties(device.opencl.check.2 device.opencl.check.3 device.opencl.conformance.3
  PROPERTIES FIXTURES_REQUIRED kernels)
seam_add_device_test(opencl dots RANKS 2 COMMAND device_collectives "a_dot_@(has|rounds)*")
seam_add_device_test(opencl streams RANKS 1 2 COMMAND device_tests)
seam_add_device_test(opencl bench RANKS 2
  COMMAND seam_command bench box:3 --time 0 --options device=opencl)
seam_add_device_test(opencl compare RANKS 1
  COMMAND seam-device-compare opencl box:3 turned:2 --time 0)
if(TARGET example_opencl)
  seam_add_device_test(opencl example RANKS 2 COMMAND example_opencl)
endif()

seam_add_device_test(cuda conformance RANKS 2 COMMAND conformance
  "@(every_type*|*any_order|*mixed_types*|*slow_rank*|*far_ahead|*equal_bits|*100000*|*leave*)")
seam_add_device_test(cuda check RANKS 2 COMMAND seam_command check --options device=cuda)
seam_add_device_test(cuda streams RANKS 1 2 3 COMMAND device_tests)
seam_add_device_test(cuda compare RANKS 1 COMMAND seam-device-compare cuda box:2 --time 0)
seam_add_device_test(hip check RANKS 2
  COMMAND seam_command check --options "device=hip transport=shm")
# The rest of the host's tests are of the host's paths, or would take too long.
set(few "*oracles_bits|*in_a_kernel*")
set(most "${few}|*anywhere|*nothing*|*in_windows*|*disagree*|begin_waits*|*moves_a*|*alive|*misuse")
seam_add_device_test(cuda collectives RANKS 1 2 3 COMMAND device_collectives "@(${most})")
seam_add_device_test(cuda collectives RANKS 5 COMMAND device_collectives "@(${few}|*anywhere)")
seam_add_device_test(cuda collectives RANKS 9 COMMAND device_collectives "*many_terms*")
seam_add_device_test(hip collectives RANKS 2 COMMAND device_collectives "@(${few})")
seam_add_device_test(cuda dots RANKS 2 COMMAND device_collectives "a_*dot_*")
seam_add_device_test(hip dots RANKS 1 COMMAND device_collectives "a_dot_has*")
seam_add_device_test(hip streams RANKS 1 2 COMMAND device_tests)
foreach(device cuda hip)
  seam_add_mpi_test(device.${device}.placement RANKS 3 COMMAND device_tests "*position*" ONLY device
    ENVIRONMENT SEAM_TEST_DEVICE=${device} SEAM_TEST_MACHINES=2 ${cuda})
endforeach()
# As under a GPU-aware MPI, which loads HIP before Seam does.
seam_add_mpi_test(device.hip.preloaded RANKS 2 COMMAND device_collectives "*possible_and_wise"
  ONLY device ENVIRONMENT SEAM_TEST_DEVICE=hip ${hip} LD_PRELOAD=libamdhip64.so.7)
seam_add_device_test(metal check RANKS 2
  COMMAND seam_command check --options "device=metal transport=shm")
seam_add_device_test(metal costs RANKS 1 COMMAND device_tests "*never_waits")
set_tests_properties(device.metal.check.2 PROPERTIES
  PASS_REGULAR_EXPRESSION "skipped +device=metal: .* has no f64.* 0 failed")
set_tests_properties(device.cuda.check.2 PROPERTIES
  PASS_REGULAR_EXPRESSION "ok +collectives in a kernel.* 0 failed")
set_tests_properties(device.metal.check.2 device.cuda.check.2 PROPERTIES # whose exit codes now go unread
  FAIL_REGULAR_EXPRESSION "objects left|rule is broken|exited|signal")

# Oclgrind interprets the kernels, so it gets a sample. It reports a race or a stray access only in
# words.
function(seam_add_oclgrind_test name ranks)
  seam_add_mpi_test(device.oclgrind.${name} RANKS ${ranks} COMMAND ${ARGN} ONLY device
    ENVIRONMENT SEAM_TEST_DEVICE=opencl OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so
                OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_NUM_THREADS=2)
  set_tests_properties(device.oclgrind.${name}.${ranks} PROPERTIES
    FAIL_REGULAR_EXPRESSION "data race|Invalid (read|write)|divergence|OCLGRIND FATAL")
endfunction()

seam_add_oclgrind_test(check 1 seam_command check --options "device=opencl transport=mpi")
seam_add_oclgrind_test(conformance 3 conformance
  "@(overlapping_sources*|fetch_and_op_may*|flags_may*|ranks_fold*)")
seam_add_oclgrind_test(dots 1 device_collectives "a_dot_rounds*")
seam_add_oclgrind_test(detects 1 device_tests "a_race_*")
set_tests_properties(device.oclgrind.detects.1 PROPERTIES
  FAIL_REGULAR_EXPRESSION FAILED PASS_REGULAR_EXPRESSION "Write-write data race")

# seam_add_transport_test(DEVICE TRANSPORT NAME VARIABLE=value;... RANKS ... COMMAND ...)
function(seam_add_transport_test device transport name environment)
  if(transport MATCHES "^device-")
    list(APPEND environment LD_PRELOAD=${stand_ins}/libaware_mpi_stand_in.so)
  endif()
  seam_add_mpi_test(device.${device}.${transport}.${name} ${ARGN} ONLY device
    ENVIRONMENT SEAM_TEST_DEVICE=${device} SEAM_TEST_TRANSPORTS=${transport} ${cuda} ${environment})
endfunction()

set(errors "@(neighbours*|an_error*|a_failed_receiver*|a_fetch_fails*|destruction_drops*|\
begin_waits*|out_of_memory_in_a_gather*)")
foreach(transport device-mpi device-crystal nccl nvshmem ipc)
  seam_add_transport_test(cuda ${transport} conformance "" RANKS 3 COMMAND conformance)
  seam_add_transport_test(cuda ${transport} own "" RANKS 2 3 COMMAND device_transports)
  seam_add_transport_test(cuda ${transport} errors "" RANKS 3
    COMMAND $<TARGET_FILE:guarantees> ${errors})
  if(NOT transport STREQUAL nvshmem)
    seam_add_transport_test(hip ${transport} own "" RANKS 2
      COMMAND device_transports "@(a_warm*|*graph|options*|a_mistake*)")
  endif()
endforeach()
seam_add_transport_test(cuda device-crystal forwarding "" RANKS 7
  COMMAND conformance "@(*slow_rank*|*isolated*|*lopsided*|*mixed_types*|*one_direction*)")
seam_add_transport_test(cuda device-crystal starved "" RANKS 3
  COMMAND $<TARGET_FILE:guarantees> "out_of_memory_in_an_exchange*")
seam_add_transport_test(cuda nvshmem check "" RANKS 2
  COMMAND seam_command check --options "device=cuda transport=nvshmem")
seam_add_transport_test(cuda ipc bench "" RANKS 2
  COMMAND seam_command bench box:3 --time 0 --options "device=cuda transport=ipc")
seam_add_transport_test(cuda nvshmem shared STAND_IN_SHARES_GPUS=1 RANKS 2
  COMMAND device_transports "*shared_gpu*")

# The parts of the library that write and compile kernels, and nothing that they do not reach.
add_executable(device_compile EXCLUDE_FROM_ALL compile.c ${PROJECT_BINARY_DIR}/src/device_text.c)
foreach(file base/error base/memory base/types device/cache device/cuda device/device device/fold device/gpu
             device/hip device/library device/pool device/program)
  target_sources(device_compile PRIVATE ${src}/${file}.c)
endforeach()
seam_internal_target(device_compile)
target_compile_options(device_compile PRIVATE -ffunction-sections -fdata-sections -Wno-conversion
  -fno-sanitize=all)
target_link_options(device_compile PRIVATE LINKER:--gc-sections)
target_link_libraries(device_compile PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(device_programs)
add_dependencies(device_programs device_collectives device_compile device_tests device_transports
  nccl_stand_in nvshmem_stand_in aware_mpi_stand_in objc_stand_in)

function(seam_add_device_check name)
  add_test(NAME device.${name} CONFIGURATIONS device COMMAND ${ARGN})
  set_tests_properties(device.${name} PROPERTIES LABELS device TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

# seam_skip_device_check(NAME WHAT_IS_MISSING)
function(seam_skip_device_check name missing)
  seam_add_device_check(${name} sh -c "echo 'skipped, since there is no ${missing}' && exit 77")
endfunction()

seam_add_device_check(compile.nvrtc device_compile all nvrtc 80 90)
seam_add_device_check(compile.hiprtc device_compile all hiprtc gfx90a)
seam_add_device_check(registers.nvrtc device_compile hot nvrtc 80 90)
seam_add_device_check(registers.hiprtc device_compile hot hiprtc gfx90a)
find_library(SEAM_NVRTC nvrtc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES lib64)
if(SEAM_NVRTC)
  cmake_path(GET SEAM_NVRTC PARENT_PATH folder)
  seam_add_device_check(nvrtc_off_path
    bash ${CMAKE_CURRENT_SOURCE_DIR}/off_path.sh $<TARGET_FILE:device_compile> ${folder})
else()
  seam_skip_device_check(nvrtc_off_path NVRTC)
endif()
find_program(SEAM_CLANG clang)
if(SEAM_CLANG)
  set(clang "'${SEAM_CLANG}' -fsyntax-only -w")
  seam_add_device_check(compile.without_f64 device_compile all pipe
    "${clang} -x cl -cl-std=CL1.2 -Xclang -cl-ext=-cl_khr_fp64 -"
    "${clang} -x c++ -std=c++14 -D__METAL_VERSION__=240 -I'${CMAKE_CURRENT_SOURCE_DIR}/metal' -")
else()
  seam_skip_device_check(compile.without_f64 clang)
endif()

foreach(pair CUDA:cuda.h HIP:hip/hiprtc.h OPENCL:CL/cl.h NCCL:nccl.h NVSHMEM:nvshmem_host.h)
  string(REGEX MATCH "(.*):(.*)" _ ${pair})
  set(vendor ${CMAKE_MATCH_1})
  set(header ${CMAKE_MATCH_2})
  string(TOLOWER ${vendor} name)
  find_path(SEAM_${vendor}_HEADERS ${header} PATHS /usr/local/cuda/include /opt/rocm/include)
  if(SEAM_${vendor}_HEADERS)
    seam_add_device_check(declarations.${name} ${SEAM_CXX} -std=c++17 -fsyntax-only -w -DCHECK_${vendor}
      -I${src} -idirafter ${SEAM_${vendor}_HEADERS} -idirafter ${SEAM_CUDA_HEADERS}
      -idirafter ${SEAM_CUDA_HEADERS}/cccl ${CMAKE_CURRENT_SOURCE_DIR}/declarations.cpp)
  else()
    seam_skip_device_check(declarations.${name} ${header})
  endif()
endforeach()
