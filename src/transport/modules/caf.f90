! The coarray statements that the caf transport needs. Offsets and flags count from 0.
!
! The coarrays are allocatable, since static ones would start the runtime when this is loaded.
module seam_caf
  use, intrinsic :: iso_c_binding, only: c_bool, c_int, c_int8_t, c_loc, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: atomic_int_kind, event_type
  implicit none

  integer(c_int8_t), allocatable, target :: pool(:)[:]
  integer(atomic_int_kind), allocatable :: flags(:)[:]
  type(event_type), allocatable :: events(:)[:]

contains

  integer(c_int) function seam_caf_images() bind(c)
    seam_caf_images = num_images()
  end function

  integer(c_int) function seam_caf_image() bind(c)
    seam_caf_image = this_image()
  end function

  ! Collective. Returns the status of the allocation.
  integer(c_int) function seam_caf_allocate(bytes, nflags, base) result(status) bind(c)
    integer(c_size_t), value :: bytes, nflags
    type(c_ptr), intent(out) :: base
    allocate (pool(0:bytes - 1)[*], flags(0:nflags - 1)[*], events(0:nflags - 1)[*], stat=status)
    if (status == 0) base = c_loc(pool)
  end function

  subroutine seam_caf_clear(first, count) bind(c)
    integer(c_size_t), value :: first, count
    flags(first:first + count - 1) = 0
    sync memory
  end subroutine

  subroutine seam_caf_put(image, offset, bytes, data) bind(c)
    integer(c_int), value :: image
    integer(c_size_t), value :: offset, bytes
    integer(c_int8_t), intent(in) :: data(bytes)
    pool(offset:offset + bytes - 1)[image] = data
  end subroutine

  subroutine seam_caf_set(image, flag, count) bind(c)
    integer(c_int), value :: image, count
    integer(c_size_t), value :: flag
    sync memory
    call atomic_define(flags(flag)[image], count)
  end subroutine

  logical(c_bool) function seam_caf_equals(flag, count) result(equal) bind(c)
    integer(c_size_t), value :: flag
    integer(c_int), value :: count
    integer(atomic_int_kind) :: seen
    call atomic_ref(seen, flags(flag))
    equal = seen == count
    if (equal) sync memory
  end function

  subroutine seam_caf_post(image, flag) bind(c)
    integer(c_int), value :: image
    integer(c_size_t), value :: flag
    event post (events(flag)[image])
  end subroutine

  ! Takes the event if it has been posted, and never blocks.
  logical(c_bool) function seam_caf_take(flag) result(posted) bind(c)
    integer(c_size_t), value :: flag
    integer :: count
    call event_query(events(flag), count)
    posted = count > 0
    if (posted) event wait (events(flag))
  end function

  integer(c_int) function seam_caf_sync(count, images) result(status) bind(c)
    integer(c_int), value :: count
    integer(c_int), intent(in) :: images(count)
    status = 0
    if (count > 0) sync images (images, stat=status)
  end function

end module
