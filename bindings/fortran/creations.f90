! The calls that make contexts, plans and fields. They are written in C; see shim.h.
module seam_creations
  use, intrinsic :: iso_c_binding
  use seam_types
  implicit none
  private
  public :: seam_ctx_create, seam_gs_create, seam_gs_forest, seam_sf_create, &
    seam_sf_create_global, seam_sf_expand, seam_sf_compose, seam_sf_invert, seam_sf_restrict, &
    seam_field

  ! Equal bind(c) definitions name one type, so this is mpi_f08's, without needing that module.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  ! Creations are collective. Their integers may be of 32 or 64 bits, in arrays of any rank.
  interface seam_ctx_create
    subroutine create_from_mpi(comm, ctx, options, stat) bind(c, name='seam_fortran_ctx_create')
      import
      integer(c_int), intent(in) :: comm
      type(seam_ctx), intent(out) :: ctx
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine create_from_mpi_f08(comm, ctx, options, stat) &
        bind(c, name='seam_fortran_ctx_create_f08')
      import
      type(MPI_Comm), intent(in) :: comm
      type(seam_ctx), intent(out) :: ctx
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine
  end interface

  interface
    ! Ids are labels, from 0 up. SEAM_NO_ID leaves an entry alone.
    subroutine seam_gs_create(ctx, ids, gs, options, stat) bind(c, name='seam_fortran_gs_create')
      import
      type(seam_ctx), intent(in) :: ctx
      type(*), dimension(..), intent(in) :: ids
      type(seam_gs), intent(out) :: gs
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! The forest whose roots are the ids that this rank owns, and whose leaves are the entries.
    subroutine seam_gs_forest(gs, sf, options, stat) bind(c, name='seam_fortran_gs_forest')
      import
      type(seam_gs), intent(in) :: gs
      type(seam_sf), intent(out) :: sf
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! Leaf i is at position leaves(i), or at i, and hangs from root indices(i) of rank ranks(i).
    subroutine seam_sf_create(ctx, nroots, ranks, indices, sf, leaves, options, stat) &
        bind(c, name='seam_fortran_sf_create')
      import
      type(seam_ctx), intent(in) :: ctx
      type(*), dimension(..), intent(in) :: nroots, ranks, indices
      type(seam_sf), intent(out) :: sf
      type(*), dimension(..), intent(in), optional :: leaves
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! As seam_sf_create, with the roots numbered from 1: rank 0's first, then rank 1's.
    subroutine seam_sf_create_global(ctx, nroots, global_roots, sf, leaves, options, stat) &
        bind(c, name='seam_fortran_sf_create_global')
      import
      type(seam_ctx), intent(in) :: ctx
      type(*), dimension(..), intent(in) :: nroots, global_roots
      type(seam_sf), intent(out) :: sf
      type(*), dimension(..), intent(in), optional :: leaves
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! A forest for entries of varying size: root r holds the values from root_offsets(r) to
    ! root_offsets(r + 1) - 1, and leaf_offsets says the same of the leaves, as they were listed.
    subroutine seam_sf_expand(sf, root_offsets, leaf_offsets, expanded, options, stat) &
        bind(c, name='seam_fortran_sf_expand')
      import
      type(seam_sf), intent(in) :: sf
      type(*), dimension(..), intent(in) :: root_offsets
      integer(c_int64_t), allocatable, intent(out) :: leaf_offsets(:)
      type(seam_sf), intent(out) :: expanded
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_sf_compose(a, b, ba, options, stat) bind(c, name='seam_fortran_sf_compose')
      import
      type(seam_sf), intent(in) :: a, b
      type(seam_sf), intent(out) :: ba
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_sf_invert(sf, inverse, options, stat) bind(c, name='seam_fortran_sf_invert')
      import
      type(seam_sf), intent(in) :: sf
      type(seam_sf), intent(out) :: inverse
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! `roots` and `leaves` are logical. One that is absent marks all.
    subroutine seam_sf_restrict(sf, part, roots, leaves, options, stat) &
        bind(c, name='seam_fortran_sf_restrict')
      import
      type(seam_sf), intent(in) :: sf
      type(seam_sf), intent(out) :: part
      type(*), dimension(..), intent(in), optional :: roots, leaves
      character(kind=c_char, len=*), intent(in), optional :: options
      integer(c_int), intent(out), optional :: stat
    end subroutine
  end interface

  ! One item of a list of fields. The array needs the `target` attribute.
  interface seam_field
    function field_of_array(array, component_dim, type, space) bind(c, name='seam_fortran_field')
      import
      type(*), dimension(..), asynchronous, target :: array
      integer(c_int), intent(in), optional :: component_dim, type, space
      type(seam_field) :: field_of_array
    end function
  end interface
end module
