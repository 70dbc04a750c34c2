! What the tests share. Each runs on any number of ranks, and stops all at the first wrong result.
module checks
  use, intrinsic :: iso_fortran_env
  use mpi_f08
  use seam
  implicit none
  integer :: rank, ranks, left, right
  type(seam_ctx) :: ctx

contains

  subroutine start()
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    call seam_ctx_create(MPI_COMM_WORLD, ctx)
  end subroutine

  subroutine finish()
    call seam_ctx_destroy(ctx)
    call MPI_Finalize()
  end subroutine

  subroutine check(correct, what)
    logical, intent(in) :: correct
    character(*), intent(in) :: what
    if (correct) return
    write (error_unit, '(a, i0, 4a)') 'rank ', rank, ': ', what, '; last error: ', seam_last_error()
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine

  subroutine check_failure(stat, expected, words)
    integer, intent(in) :: stat, expected
    character(*), intent(in) :: words
    call check(stat == expected, seam_status_name(stat)//' in place of '//words)
    call check(index(seam_last_error(), words) > 0, 'the message should say '//words)
  end subroutine

  ! Entry 1 has one id on all ranks, entries 2 and 3 another that is this rank's own, and 4 none.
  subroutine make_plan(gs)
    type(seam_gs), intent(out) :: gs
    call seam_gs_create(ctx, [0, rank + 1, rank + 1, SEAM_NO_ID], gs)
  end subroutine

  ! What a sum over that plan makes of [1, 2, 3, 4] on every rank.
  function sums()
    integer :: sums(4)
    sums = [ranks, 5, 5, 4]
  end function
end module
