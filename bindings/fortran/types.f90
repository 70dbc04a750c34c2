! The constants and handles of seam.h. Programs get them through `use seam`.
module seam_types
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_null_ptr, c_ptr
  implicit none
  private :: c_double, c_int, c_int64_t, c_null_ptr, c_ptr

  enum, bind(c)
    enumerator :: SEAM_OK = 0, SEAM_ERR_ARGUMENT, SEAM_ERR_UNAVAILABLE, SEAM_ERR_PEER, &
      SEAM_ERR_MEMORY, SEAM_ERR_MPI, SEAM_ERR_STATE, SEAM_ERR_DEVICE, SEAM_ERR_TIMEOUT
    enumerator :: SEAM_F64 = 1, SEAM_F32, SEAM_I32, SEAM_I64, SEAM_U32, SEAM_U64, SEAM_I8, &
      SEAM_U8, SEAM_F16, SEAM_BF16, SEAM_F8_E4M3, SEAM_F8_E5M2, SEAM_COMPLEX_F32, &
      SEAM_COMPLEX_F64, SEAM_F64_I32, SEAM_F32_I32, SEAM_I16_I32, SEAM_I32_I32, SEAM_I64_I32, &
      SEAM_I64_I64, SEAM_OPAQUE
    enumerator :: SEAM_SUM = 1, SEAM_PROD, SEAM_MIN, SEAM_MAX, SEAM_REPLACE, SEAM_MINLOC, &
      SEAM_MAXLOC, SEAM_LAND, SEAM_LOR, SEAM_LXOR, SEAM_BAND, SEAM_BOR, SEAM_BXOR, SEAM_MEAN, &
      SEAM_SUM_INVARIANT, SEAM_COMMON_PREFIX
    enumerator :: SEAM_HOST = 0, SEAM_DEVICE
    enumerator :: SEAM_OPTIONS = 1, SEAM_TRANSPORTS, SEAM_ISAS, SEAM_DEVICES
  end enum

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
