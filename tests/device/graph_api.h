/* The calls that only tests make, in the form of GPU_CALLS. */
#ifndef SEAM_TEST_GRAPH_API_H
#define SEAM_TEST_GRAPH_API_H

/* clang-format off */
#define GRAPH_CALLS(X)                                                                             \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, (void *, int))                  \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, (void *, void **))                       \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                        \
    (void **, void *, unsigned long long))                                                         \
  X(destroy_runnable, cuGraphExecDestroy, hipGraphExecDestroy, (void *))                           \
  X(destroy_graph, cuGraphDestroy, hipGraphDestroy, (void *))                                      \
  X(replay, cuGraphLaunch, hipGraphLaunch, (void *, void *))
/* clang-format on */

#endif
