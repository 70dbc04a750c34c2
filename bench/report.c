#include "report.h"

#include "chart.h"
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static int count_scores(const report *r) {
  int count = 0;
  while (count < MAX_SCORES && r->scores[count].name) count++;
  return count;
}

static void print_header(const report *r, int count, const contender *contenders) {
  job_print("\n%-34s %9s", "case (times in ns)", r->size_name);
  for (int i = 0; i < count; i++) job_print(" %11s", contenders[i].name);
  for (int k = 0; k < count_scores(r); k++) job_print(" %10s", r->scores[k].name);
  job_print("%s\n", r->note_name ? r->note_name : "");
}

static void print_number(int width, int decimals, double value) {
  if (isnan(value))
    job_print(" %*s", width, "-");
  else
    job_print(" %*.*f", width, decimals, value);
}

static double time_of(const char *name, int count, const contender *contenders,
                      const double *seconds) {
  for (int i = 0; name && i < count; i++)
    if (strcmp(contenders[i].name, name) == 0) return seconds[i];
  return NAN;
}

static void add_ratio(score *s, const char *label, double ratio) {
  if (isnan(ratio)) return;
  if (s->count++ == 0 || ratio < s->worst) {
    s->worst = ratio;
    (void)snprintf(s->worst_case, sizeof s->worst_case, "%s", label);
  }
  s->log_sum += log(ratio);
}

void report_measure(report *r, report_case c, const workload *work, int count,
                    const contender *contenders, double budget) {
  double seconds[MAX_CONTENDERS];
  time_contenders(work, count, contenders, budget, seconds);
  if (!r->started) print_header(r, count, contenders);
  r->started = true;
  job_print("%-34s %9" PRId64, c.label, c.size);
  for (int i = 0; i < count; i++) print_number(11, 0, seconds[i] * 1e9);
  for (int k = 0; k < count_scores(r); k++) {
    score *s = &r->scores[k];
    double rival = fmin(time_of(s->rivals[0], count, contenders, seconds),
                        time_of(s->rivals[1], count, contenders, seconds));
    for (int i = 0; i < count && strcmp(s->rivals[0], ANY_OTHER) == 0; i++)
      if (strcmp(contenders[i].name, s->subject) != 0) rival = fmin(rival, seconds[i]);
    double ratio = rival / time_of(s->subject, count, contenders, seconds);
    print_number(10, 2, ratio);
    add_ratio(s, c.label, ratio);
    if (k == 0) chart_add(c.label, c.size, ratio);
  }
  job_print("%s\n", c.note ? c.note : "");
}

static void print_result(const char *name, double value, double target) {
  job_print("  %-15s %.2f", name, value);
  if (target > 0) job_print(" (target %.2f: %s)", target, verdict(value >= target));
}

void report_summary(const report *r) {
  for (int k = 0; k < count_scores(r); k++) {
    const score *s = &r->scores[k];
    job_print("\n%s: speed of '%s' over ", s->name, s->subject);
    if (s->rivals[1]) job_print("the faster of '%s' and ", s->rivals[1]);
    job_print("'%s', %d cases\n", s->rivals[0], s->count);
    if (s->count == 0) continue;
    print_result("geometric mean", exp(s->log_sum / s->count), s->mean_target);
    job_print("\n");
    print_result("worst", s->worst, s->worst_target);
    job_print(" on %s\n", s->worst_case);
  }
}
