! Turns Neko's environment variables into Seam's options.
module seam_neko_settings
  implicit none
  private
  public :: neko_options

  ! Each of Neko's words, then Seam's.
  character(*), parameter :: transports(*) = [character(14) :: 'MPI', 'mpi', &
    'NEIGHBOUR', 'neighbor', 'NEIGHBOR', 'neighbor', 'MPIRMA', 'rma', 'CRYSTAL', 'crystal', &
    'SHMEM', 'openshmem', 'OPENSHMEM', 'openshmem', 'CAF', 'caf', 'UTOFU', 'utofu', &
    'MPIGPU', 'device-mpi', 'CRYSTALGPU', 'device-crystal', 'NCCL', 'nccl', 'NVSHMEM', 'nvshmem']
  character(*), parameter :: signals(*) = [character(7) :: &
    'SYNC', 'sync', 'ATOMIC', 'atomics', 'EVENT', 'events', 'AUTO', 'auto']
  character(*), parameter :: strategies(*) = [character(6) :: &
    '1', 'none', '2', 'pack', '3', 'unpack', '4', 'both']

contains

  function neko_options(on_device) result(options)
    logical, intent(in) :: on_device
    character(:), allocatable :: options
    character(len(transports)) :: names(size(transports))

    names = transports
    if (on_device) names(findloc(names, 'SHMEM', 1) + 1) = 'nvshmem'
    options = option('transport', 'NEKO_GS_COMM', names)//option('tune', 'NEKO_GS_TUNE', names) &
      //option('caf_signal', 'NEKO_GS_CAF_SIGNALING', signals) &
      //option('per_peer', 'NEKO_GS_STRTGY', strategies)
  end function

  ! ' key=a,+b,-c' for a variable that lists those words; empty if it is unset.
  function option(key, variable, words) result(text)
    character(*), intent(in) :: key, variable, words(:)
    character(:), allocatable :: text, rest
    integer :: first, last

    text = ''
    rest = upper_case(environment(variable))//' '
    do while (verify(rest, ', ') > 0)
      rest = rest(verify(rest, ', '):)
      first = 1 + scan(rest(1:1), '+-')
      last = scan(rest, ', ') - 1
      text = text//','//rest(:first - 1)//translation(variable, rest(first:last), words)
      rest = rest(last + 1:)
    end do
    if (text /= '') text = ' '//key//'='//text(2:)
  end function

  function translation(variable, word, words) result(text)
    character(*), intent(in) :: variable, word, words(:)
    character(:), allocatable :: text
    integer :: i

    do i = 1, size(words), 2
      text = trim(words(i + 1))
      if (word == words(i)) return
    end do
    text = 'seam_neko: '//variable//" has '"//word//"', and takes"
    do i = 1, size(words), 2
      text = text//' '//trim(words(i))
    end do
    error stop text
  end function

  function environment(variable) result(text)
    character(*), intent(in) :: variable
    character(:), allocatable :: text
    integer :: length
    call get_environment_variable(variable, length=length)
    allocate (character(length) :: text)
    if (length > 0) call get_environment_variable(variable, text)
  end function

  function upper_case(text)
    character(*), intent(in) :: text
    character(len(text)) :: upper_case
    integer :: i
    upper_case = text
    do i = 1, len(text)
      if (lge(text(i:i), 'a') .and. lle(text(i:i), 'z')) upper_case(i:i) = achar(iachar(text(i:i)) - 32)
    end do
  end function
end module
