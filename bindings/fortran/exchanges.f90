! The exchanges, blocking and split. They are written in C; see shim.h.
module seam_exchanges
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_ptr
  use seam_types
  implicit none
  private :: c_double, c_int, c_ptr

  ! Each list of fields is an array of any type and rank, or an array of type(seam_field). The latter
  ! may be a constructor, hence no intent; `asynchronous` refuses a vector subscript, which is a copy.
  interface
    ! Combines the entries that have equal ids, in place.
    subroutine seam_gs_apply(gs, op, fields, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_gs_apply')
      import
      type(seam_gs), intent(in) :: gs
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: fields
      include 'optional.inc'
    end subroutine

    subroutine seam_gs_begin(gs, op, fields, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_gs_begin')
      import
      type(seam_gs), intent(in) :: gs
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: fields
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! The inner products of x and y, which count each id once. `results` has a value for each pair.
    subroutine seam_gs_dot(gs, op, x, y, results, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_gs_dot')
      import
      type(seam_gs), intent(in) :: gs
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: x, y
      real(c_double), dimension(..), intent(inout), asynchronous, target :: results
      include 'optional.inc'
    end subroutine

    subroutine seam_gs_dot_begin(gs, op, x, y, results, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_gs_dot_begin')
      import
      type(seam_gs), intent(in) :: gs
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: x, y
      real(c_double), dimension(..), intent(inout), asynchronous, target :: results
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! Folds each root into its leaves. SEAM_REPLACE is the ghost update.
    subroutine seam_sf_bcast(sf, op, roots, leaves, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_bcast')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: roots, leaves
      include 'optional.inc'
    end subroutine

    subroutine seam_sf_bcast_begin(sf, op, roots, leaves, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_bcast_begin')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: roots, leaves
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! Folds the leaves into their roots.
    subroutine seam_sf_reduce(sf, op, leaves, roots, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_reduce')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: leaves, roots
      include 'optional.inc'
    end subroutine

    subroutine seam_sf_reduce_begin(sf, op, leaves, roots, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_reduce_begin')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: leaves, roots
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! Reduces, and tells each leaf what its root held after the leaves before it.
    subroutine seam_sf_fetch_and_op(sf, op, leaves, roots, fetched, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_fetch_and_op')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: leaves, roots, fetched
      include 'optional.inc'
    end subroutine

    subroutine seam_sf_fetch_and_op_begin(sf, op, leaves, roots, fetched, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_fetch_and_op_begin')
      import
      type(seam_sf), intent(in) :: sf
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: leaves, roots, fetched
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! Shows each root its leaves' values: root by root, then by rank, then as listed.
    subroutine seam_sf_gather(sf, leaves, gathered, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_gather')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), asynchronous, target :: leaves, gathered
      include 'optional.inc'
    end subroutine

    subroutine seam_sf_gather_begin(sf, leaves, gathered, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_gather_begin')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), asynchronous, target :: leaves, gathered
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! The reverse of a gather.
    subroutine seam_sf_scatter(sf, gathered, leaves, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_scatter')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), asynchronous, target :: gathered, leaves
      include 'optional.inc'
    end subroutine

    subroutine seam_sf_scatter_begin(sf, gathered, leaves, request, &
        component_dim, flags, stream, stat) bind(c, name='seam_fortran_sf_scatter_begin')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), asynchronous, target :: gathered, leaves
      type(seam_request), intent(out) :: request
      include 'optional.inc'
    end subroutine

    ! Collective. Times the transports again, for calls on such fields, which it does not read.
    subroutine seam_gs_tune(gs, fields, component_dim, stat) bind(c, name='seam_fortran_gs_tune')
      import
      type(seam_gs), intent(in) :: gs
      type(*), dimension(..), intent(in) :: fields
      integer(c_int), intent(in), optional :: component_dim
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_sf_tune(sf, fields, component_dim, stat) bind(c, name='seam_fortran_sf_tune')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), intent(in) :: fields
      integer(c_int), intent(in), optional :: component_dim
      integer(c_int), intent(out), optional :: stat
    end subroutine
  end interface
end module
