! What Neko's gs_t hands its work to. docs/neko.md has the lines that a user adds to Neko.
module seam_neko
  use, intrinsic :: iso_c_binding, only: c_associated, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use seam
  use seam_neko_settings, only: neko_options
  implicit none
  private
  public :: seam_neko_gs

  ! The values of Neko's GS_OP_ADD, GS_OP_MUL, GS_OP_MIN and GS_OP_MAX are 1 to 4.
  integer, parameter :: operations(4) = [SEAM_SUM, SEAM_PROD, SEAM_MIN, SEAM_MAX]
  integer, parameter :: device_backend = 3 ! GS_BCKND_DEV

  abstract interface
    subroutine event_recorder(event, stream)
      import :: c_ptr
      type(c_ptr), target, intent(in) :: event
      type(c_ptr), intent(in) :: stream
    end subroutine
  end interface

  ! Plans with one communicator and one set of options share a context, which ends with the last.
  type :: shared_context
    type(seam_ctx) :: ctx
    integer :: comm, plans = 0
    character(:), allocatable :: options
  end type
  type(shared_context), pointer :: latest => null()

  type :: seam_neko_gs
    type(seam_gs) :: plan ! for Seam's other calls
    logical :: on_device = .false.
    integer, private :: entries = 0
    type(shared_context), pointer, private :: context => null()
  contains
    procedure :: init, op_device
    procedure :: free => free_plan
    procedure, private :: op_one, op_three
    generic :: op => op_one, op_three
  end type

contains

  ! Collective. `cuda`, `hip`, `opencl` and `metal` are Neko's NEKO_BCKND_ flags, `queue` is its
  ! default stream, and `bcknd` is the argument of its gs_init.
  subroutine init(gs, comm, dof, cuda, hip, opencl, metal, queue, bcknd)
    class(seam_neko_gs), intent(inout) :: gs
    integer, intent(in) :: comm
    integer(int64), contiguous, intent(in) :: dof(:, :, :, :)
    integer, intent(in), optional :: cuda, hip, opencl, metal, bcknd
    type(c_ptr), intent(in), optional :: queue
    character(:), allocatable :: device, options

    call gs%free()
    device = ''
    if (is_set(cuda)) device = 'cuda'
    if (is_set(hip)) device = 'hip'
    if (is_set(opencl)) device = 'opencl'
    if (is_set(metal)) device = 'metal'
    gs%on_device = device /= ''
    if (present(bcknd)) gs%on_device = gs%on_device .and. bcknd == device_backend
    options = neko_options(gs%on_device)
    if (gs%on_device) options = options//' device='//device
    gs%context => context_for(comm, options)
    if (gs%on_device .and. present(queue)) call seam_ctx_set_stream(gs%context%ctx, queue)
    gs%entries = size(dof)
    ! Neko leaves the points inside an element at id 0, which gslib's rule skips.
    call seam_gs_create(gs%context%ctx, dof, gs%plan, 'ids=gslib')
  end subroutine

  logical function is_set(flag)
    integer, intent(in), optional :: flag
    is_set = present(flag)
    if (is_set) is_set = flag == 1
  end function

  function context_for(comm, options) result(context)
    integer, intent(in) :: comm
    character(*), intent(in) :: options
    type(shared_context), pointer :: context
    if (associated(latest)) then
      if (latest%comm /= comm .or. latest%options /= options) nullify (latest)
    end if
    if (.not. associated(latest)) then
      allocate (latest)
      latest%comm = comm
      latest%options = options
      call seam_ctx_create(comm, latest%ctx, options)
    end if
    latest%plans = latest%plans + 1
    context => latest
  end function

  ! Collective, unless there is nothing to free.
  subroutine free_plan(gs)
    class(seam_neko_gs), intent(inout) :: gs
    if (.not. associated(gs%context)) return
    call seam_gs_destroy(gs%plan)
    gs%context%plans = gs%context%plans - 1
    if (gs%context%plans == 0) then
      if (associated(latest, gs%context)) nullify (latest)
      call seam_ctx_destroy(gs%context%ctx)
      deallocate (gs%context)
    end if
    nullify (gs%context)
  end subroutine

  ! Seam refuses the 0 that any other number becomes, on all the ranks that would wait.
  integer function operation(op)
    integer, intent(in) :: op
    operation = 0
    if (op >= 1 .and. op <= size(operations)) operation = operations(op)
  end function

  subroutine op_one(gs, u, op)
    class(seam_neko_gs), intent(in) :: gs
    type(*), asynchronous, target :: u(..)
    integer, intent(in) :: op
    call seam_gs_apply(gs%plan, operation(op), u)
  end subroutine

  ! One message to each peer.
  subroutine op_three(gs, u, v, w, op)
    class(seam_neko_gs), intent(in) :: gs
    type(*), asynchronous, target :: u(..), v(..), w(..)
    integer, intent(in) :: op
    call seam_gs_apply(gs%plan, operation(op), [seam_field(u), seam_field(v), seam_field(w)])
  end subroutine

  ! Queues the exchange of device arrays of real(kind) on the stream, as one message to each peer.
  ! As in Neko, it then records the event, or without one waits for the stream.
  subroutine op_device(gs, arrays, kind, op, stream, record, event)
    class(seam_neko_gs), intent(in) :: gs
    type(c_ptr), intent(in) :: arrays(:), stream
    integer, intent(in) :: kind, op
    procedure(event_recorder) :: record
    type(c_ptr), target, intent(inout), optional :: event
    type(seam_field) :: fields(size(arrays))
    integer :: i

    if (kind /= real32 .and. kind /= real64) error stop 'seam_neko: reals must have 32 or 64 bits'
    do i = 1, size(arrays)
      fields(i) = seam_device_field(arrays(i), merge(SEAM_F64, SEAM_F32, kind == real64), gs%entries)
    end do
    call seam_gs_apply(gs%plan, operation(op), fields, stream=stream)
    if (present(event)) then
      if (c_associated(event)) then
        call record(event, stream)
        return
      end if
    end if
    call seam_device_synchronize(gs%context%ctx, stream)
  end subroutine
end module
