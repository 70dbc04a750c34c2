/* The count of messages over TCP, on traffic that is known. */
#include "meter.h"
#include "harness.h"

TEST_ON(2, 2, each_message_is_counted_once_by_its_sender) {
  enum { MESSAGES = 5, BYTES = 1000, LONGEST_HEADER = 64 };
  char data[BYTES] = "";
  meter_start();
  for (int i = 0; i < MESSAGES; i++)
    if (world_rank == 0)
      MPI_Send(data, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
      MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const cost spent = meter_read();
  const int sent = world_rank == 0 ? MESSAGES : 0;
  assert_int_equal(spent.messages, sent);
  assert_in_range(spent.bytes, sent * BYTES, sent * (BYTES + LONGEST_HEADER));
  assert_int_equal(meter_read().messages, 0);
}
