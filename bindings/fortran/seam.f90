! Seam for Fortran. docs/fortran.md is the guide, and seam.h the reference for each call's meaning.
! Positions, roots and offsets count from 1, and ranks from 0. Without `stat`, a failure stops the
! program with its message.
module seam
  use seam_types
  use seam_collectives
  use seam_creations
  use seam_exchanges
  use seam_device_calls
  use seam_handles
  use seam_queries
  implicit none
end module
