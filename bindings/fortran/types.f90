! The constants and handles of seam.h. Programs get them through `use seam`.
module seam_types
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_null_ptr, c_ptr
  implicit none
  private :: c_double, c_int, c_int64_t, c_null_ptr, c_ptr

  include 'enumerations.inc' ! which CMake makes from seam.h

  integer(c_int), parameter :: SEAM_TRANSPOSE = 1, SEAM_NO_ID = -1

  ! `handle` is the pointer that C's calls take.
  type, bind(c) :: seam_ctx
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int64_t), private :: ranks = 0
  end type

  type, bind(c) :: seam_gs
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int64_t), private :: entries = 0
  end type

  type, bind(c) :: seam_sf
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int64_t), private :: unused = 0
  end type

  type, bind(c) :: seam_request
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! An array with its layout, for a list of fields. Only C reads it.
  type, bind(c) :: seam_field
    integer(c_int64_t), private :: words(8) = 0
  end type

  type :: seam_feature
    character(:), allocatable :: name, help
    character(:), allocatable :: values ! of an option: what it accepts
    character(:), allocatable :: reason ! why this cannot run here; empty if it can
    logical :: selected = .false.
  end type

  ! This rank owns the numbers from first to first + owned - 1, of those from 1 to total.
  type, bind(c) :: seam_numbering
    integer(c_int64_t) :: first = 0, owned = 0, total = 0
  end type

  type :: seam_plan_info
    integer(c_int64_t) :: entries = 0, plan_bytes = 0, device_bytes = 0
    integer, allocatable :: peers(:)
    integer(c_int64_t), allocatable :: sent(:), received(:)
    character(:), allocatable :: isa
  end type

  type :: seam_candidate
    character(:), allocatable :: transport
    character(:), allocatable :: options ! that force this candidate
    real(c_double) :: seconds = 0 ! for one call's messages on the slowest rank; NaN if not timed
    integer :: rounds = 0
    logical :: usable = .false.
    character(:), allocatable :: reason ! why it is unusable or was not timed
  end type

  type :: seam_tuning
    character(:), allocatable :: options ! that pin the choice
    character(:), allocatable :: split_transport ! if the chosen one serves blocking calls only
    character(:), allocatable :: skipped ! why nothing was timed
    logical :: reused = .false.
    real(c_double) :: seconds = 0
    integer(c_int64_t) :: entry_bytes = 0
    type(seam_candidate), allocatable :: candidates(:)
  end type
end module
