program collectives
  use checks
  implicit none
  type(seam_request) :: request

  call start()
  call reduces()
  call gathers_and_scatters_blocks()
  call refuses_a_wrong_length()
  call reduces_in_a_window()
  call finish()

contains

  subroutine reduces()
    real(real64), asynchronous, target :: dot
    integer, asynchronous, target :: counts(2)
    integer :: last
    dot = 1
    counts = [1, 2]
    call seam_allreduce(ctx, SEAM_SUM, dot)
    call seam_allreduce_begin(ctx, SEAM_SUM, [seam_field(dot), seam_field(counts)], request=request)
    call seam_wait(request)
    call seam_allreduce(ctx, SEAM_MAX, rank, last)
    call check(dot == ranks**2 .and. all(counts == [1, 2]*ranks), 'in place')
    call check(last == ranks - 1, 'out of place')
  end subroutine

  subroutine gathers_and_scatters_blocks()
    integer, asynchronous :: given(2), blocks(2, ranks), mine(2)
    integer :: r
    given = [rank, 7]
    call seam_allgather(ctx, given, blocks)
    call seam_reduce_scatter(ctx, SEAM_SUM, blocks, mine)
    call check(all(mine == ranks*given), 'blocking')
    call seam_allgather_begin(ctx, mine, blocks, request)
    call seam_wait(request)
    call seam_reduce_scatter_begin(ctx, SEAM_SUM, blocks, mine, request)
    call seam_wait(request)
    call check(all([blocks] == ranks*[(r, 7, r=0, ranks - 1)]), 'the blocks')
    call check(all(mine == ranks**2*given), 'split')
  end subroutine

  subroutine refuses_a_wrong_length()
    integer :: blocks(ranks), stat
    call seam_allgather(ctx, rank, blocks(merge(2, 1, rank == 0):), stat=stat)
    call check_failure(stat, merge(SEAM_ERR_ARGUMENT, SEAM_ERR_PEER, rank == 0), 'for each rank')
  end subroutine

  subroutine reduces_in_a_window()
    use, intrinsic :: iso_c_binding
    integer(int64), parameter :: n = 100000
    real(real64), pointer :: u(:)
    type(c_ptr) :: memory
    call seam_window_allocate(ctx, 8*n, memory)
    call c_f_pointer(memory, u, [n])
    u = 1
    call seam_allreduce(ctx, SEAM_SUM, u)
    call check(all(u == ranks), 'a window')
    call seam_window_free(ctx, memory)
  end subroutine
end program
