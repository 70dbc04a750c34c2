/* Distinct plans of one context, used from different threads at once. */
#include "subject.h"

#include <pthread.h>

enum { THREADS = 4, CASES = 6, ROUNDS = 40 };

typedef struct {
  subject subject;
  oracle_trial *trials[CASES];
  int plan;
} worker;

static void *exchange_many_times(void *argument) {
  worker *w = argument;
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < CASES; i++) oracle_start(w->trials[i], w->subject.plans[w->plan]);
    for (int i = 0; i < CASES; i++)
      assert_oracle(oracle_finish(w->trials[(i + world_rank) % CASES]));
  }
  return NULL;
}

TEST(threads_may_use_distinct_plans_at_once) {
  static worker workers[THREADS];
  for (int t = 0; t < THREADS; t++) {
    pattern p = t % 2 ? random_forest(t, 30, 200 * t, t) : random_ids(t, 50 + 200 * t, 3, false);
    workers[t].subject = open_subject(p, EVERY_VARIANT);
    for (int i = 0; i < CASES; i++) {
      oracle_case c = random_case(&p, t * CASES + i, 2);
      workers[t].trials[i] = oracle_prepare(workers[t].subject.graph, &c);
    }
  }
  for (int n = 0; nth_setting(EVERY_VARIANT, n); n++) {
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
      workers[t].plan = n;
      assert_int_equal(pthread_create(&threads[t], NULL, exchange_many_times, &workers[t]), 0);
    }
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
  }
  for (int t = 0; t < THREADS; t++) {
    for (int i = 0; i < CASES; i++) oracle_trial_free(workers[t].trials[i]);
    close_subject(&workers[t].subject);
  }
}

static void *fail_differently(void *unused) {
  assert_string_equal(seam_last_error(), "");
  assert_status(seam_gs_status(NULL), SEAM_ERR_ARGUMENT);
  return unused;
}

TEST(each_thread_has_its_own_last_error) {
  seam_ctx *ctx;
  assert_status(seam_ctx_create(MPI_COMM_WORLD, "colour=red", &ctx), SEAM_ERR_ARGUMENT);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, fail_differently, NULL), 0);
  pthread_join(thread, NULL);
  assert_error_mentions("colour");
}

int main(int argc, char **argv) { return run_all_tests(argc, argv, MPI_THREAD_MULTIPLE); }
