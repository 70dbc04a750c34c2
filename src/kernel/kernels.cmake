# The kernels and what they stand on. They call no MPI, so they also build for an emulated CPU.

function(seam_internal_target target)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..
                                               ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../include)
  target_link_libraries(${target} PRIVATE MPI::MPI_C)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # Equal bits everywhere: nothing may be fused or reordered, whatever flags the user adds.
  target_compile_options(${target} PRIVATE ${SEAM_WARNINGS} -fno-fast-math -ffp-contract=off)
  # An operation without its arithmetic must not get as far as a library.
  target_compile_options(${target} PRIVATE -Werror=implicit-function-declaration)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()

function(seam_add_kernels target)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.c ${here}/../base/*.c)
  list(FILTER sources EXCLUDE REGEX "/(tuned|dot_loops|reference)\\.c$")
  target_sources(${target} PRIVATE ${sources})
  seam_internal_target(${target})
  # GCC's vectoriser fuses a complex product in spite of -ffp-contract=off, and widens the copies of
  # small structs until they stall on recent stores.
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
  if(NOT TARGET seam_reference)
    add_library(seam_reference OBJECT ${here}/reference.c)
    seam_internal_target(seam_reference)
    target_compile_options(seam_reference PRIVATE -O2 -g0 -fno-tree-slp-vectorize)
  endif()
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:seam_reference>)

  set(isas generic)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    list(APPEND isas avx2 avx512)
    set(flags_avx2 -mavx2 -mprfchw)
    set(flags_avx512 -mavx512f -mavx512vl -mavx512dq -mprfchw)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND isas neon)
  endif()
  if(NOT isas STREQUAL generic)
    set(flags_generic -DLAST_RESORT)
  endif()
  # Not -fno-expensive-optimizations: it drops vzeroupper, which halves the caller's SSE speed.
  set(idle_passes -fno-gcse -fno-schedule-insns2 -fno-tree-vrp -fno-ipa-cp)
  foreach(isa ${isas})
    if(NOT TARGET seam_${isa})
      add_library(seam_${isa} OBJECT ${here}/tuned.c ${here}/dot_loops.c)
      seam_internal_target(seam_${isa})
      target_compile_definitions(seam_${isa} PRIVATE TABLE=tuned_${isa})
      # Vectors are explicit, and only loops of constant length gain from unrolling. -O3,
      # variable tracking and the idle passes only add build time.
      target_compile_options(seam_${isa} PRIVATE -O2 -g0 -fno-tree-vectorize -fno-tree-slp-vectorize
        ${flags_${isa}}
        "$<$<C_COMPILER_ID:GNU>:-fpeel-loops;${idle_passes}>")
    endif()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:seam_${isa}>)
  endforeach()
endfunction()
