#include "harness.h"

int main(int argc, char **argv) { return run_all_tests(argc, argv, MPI_THREAD_SINGLE); }
