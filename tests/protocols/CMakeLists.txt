option(SEAM_THREAD_SANITIZER "Check the shared-memory protocols under ThreadSanitizer" OFF)
if(NOT SEAM_THREAD_SANITIZER)
  return()
endif()

function(protocol_target target)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE MPI::MPI_C)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE
    ${SEAM_WARNINGS} -O1 -g1 -fsanitize=thread -ffunction-sections -fdata-sections)
  target_link_options(${target} PRIVATE -fsanitize=thread LINKER:--gc-sections)
endfunction()

set(common base/error.c base/memory.c base/options.c base/pool.c base/types.c comm/progress.c
  comm/router.c comm/tags.c comm/team.c transport/channel.c transport/protocol.c
  transport/mpi.c transport/node_layout.c
  transport/transport.c
  collective/across.c collective/leaders.c collective/phases.c
  collective/window.c collective/within.c collective/works.c)
list(TRANSFORM common PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(protocol_common OBJECT ${common})
add_library(protocol_driver OBJECT main.c collectives.c channels.c machine.c mailboxes.c)
protocol_target(protocol_common)
protocol_target(protocol_driver)

# add_protocol_build(NAME [ORDER]) builds the protocols, with that memory order made relaxed.
function(add_protocol_build name)
  add_executable(${name} window.c ${PROJECT_SOURCE_DIR}/src/collective/node_buffer.c
    ${PROJECT_SOURCE_DIR}/src/transport/shm.c ${PROJECT_SOURCE_DIR}/src/transport/one_sided.c
    ${PROJECT_SOURCE_DIR}/src/transport/node.c)
  protocol_target(${name})
  target_link_libraries(${name} PRIVATE protocol_common protocol_driver)
  if(ARGN)
    string(TOUPPER ${ARGN} order)
    target_compile_options(${name} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/weaken.h)
    target_compile_definitions(${name} PRIVATE WITHOUT_${order})
  endif()
endfunction()
add_protocol_build(protocols)
add_protocol_build(protocols_weak_acquire acquire)
add_protocol_build(protocols_weak_release release)
set_target_properties(protocol_common protocols_weak_acquire protocols_weak_release
  PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or the linter would read those files again

# ThreadSanitizer's memory map does not fit the address randomisation of recent kernels.
set(run setarch ${CMAKE_SYSTEM_PROCESSOR} -R env TSAN_OPTIONS=halt_on_error=1)
foreach(protocol shm one-sided node collectives)
  add_test(NAME protocols.${protocol} COMMAND ${run} $<TARGET_FILE:protocols> ${protocol} 20000)
  add_test(NAME protocols.${protocol}.million CONFIGURATIONS large
    COMMAND ${run} $<TARGET_FILE:protocols> ${protocol} 1000000)
  set_tests_properties(protocols.${protocol} PROPERTIES TIMEOUT 600)
  set_tests_properties(protocols.${protocol}.million PROPERTIES TIMEOUT 3600 LABELS large)
  foreach(order acquire release)
    set(name protocols.${protocol}.races_without_${order})
    add_test(NAME ${name} COMMAND ${run} $<TARGET_FILE:protocols_weak_${order}> ${protocol} 20000)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 PASS_REGULAR_EXPRESSION "data race")
  endforeach()
endforeach()
