#include "chart.h"

#include "job.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Pixels; both axes are logarithmic, from 10 to 10^8 and from 1/2 to 8. */
enum {
  LEFT = 50,
  TOP = 50,
  DECADE = 90,
  OCTAVE = 70,
  RIGHT = LEFT + 7 * DECADE,
  BOTTOM = TOP + 4 * OCTAVE
};

static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73",
                                      "#cc79a7", "#56b4e9", "#d55e00"};

static struct {
  FILE *file;
  int nkinds;
  char kinds[COUNT(colours)][24];
} chart;

static double x_of(double size) { return LEFT + DECADE * fmin(fmax(log10(size) - 1, 0), 7); }
static double y_of(double ratio) { return BOTTOM - OCTAVE * fmin(fmax(log2(ratio) + 1, 0), 4); }

void chart_open(const char *path) {
  if (job_rank() == 0) chart.file = fopen(path, "w");
  job_require(chart.file || job_rank() > 0, "cannot write '%s': %s", path, strerror(errno));
  if (!chart.file) return;
  (void)fprintf(chart.file,
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
                "font-family='sans-serif' font-size='13'>\n"
                "<rect width='100%%' height='100%%' fill='white'/>\n",
                RIGHT + 30, BOTTOM + 50);
  for (int octave = -1; octave <= 3; octave++) {
    const double ratio = ldexp(1, octave);
    (void)fprintf(
        chart.file,
        "<path d='M%d %gH%d' stroke='%s'/><text x='%d' y='%g' text-anchor='end'>%g×</text>\n", LEFT,
        y_of(ratio), RIGHT, octave ? "#ddd" : "#333", LEFT - 6, y_of(ratio) + 4, ratio);
  }
  for (int decade = 1; decade <= 8; decade++)
    (void)fprintf(chart.file, "<text x='%g' y='%d' text-anchor='middle'>1e%d</text>\n",
                  x_of(pow(10, decade)), BOTTOM + 18, decade);
}

/* A built-in kind is the letters and digits before a colon, so no text of the user's is drawn. */
static const char *colour_of(const char *label) {
  const int length = (int)strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789");
  char kind[sizeof *chart.kinds] = "mesh files";
  if (label[length] == ':') (void)snprintf(kind, sizeof kind, "%.*s", length, label);
  int k = 0;
  while (k < chart.nkinds && strcmp(kind, chart.kinds[k]) != 0) k++;
  if (k == COUNT(colours)) return "#888";
  if (k == chart.nkinds) {
    memcpy(chart.kinds[chart.nkinds++], kind, sizeof kind);
    (void)fprintf(chart.file, "<text x='%d' y='%d' fill='%s'>● %s</text>\n", LEFT + 110 * k,
                  TOP - 10, colours[k], kind);
  }
  return colours[k];
}

void chart_add(const char *label, int64_t size, double ratio) {
  if (!chart.file || isnan(ratio)) return;
  const char *colour = colour_of(label);
  (void)fprintf(chart.file, "<circle cx='%.0f' cy='%.0f' r='3.5' fill='%s' opacity='.7'/>\n",
                x_of((double)size), y_of(ratio), colour);
}

void chart_close(const char *benchmark) {
  if (chart.file)
    (void)fprintf(chart.file,
                  "<text x='%d' y='18' font-weight='bold'>%s on %d rank%s: Seam's speed over its "
                  "fastest rival</text>\n"
                  "<text x='%d' y='%d' text-anchor='middle'>size of the case</text>\n</svg>\n",
                  LEFT, benchmark, job_size(), job_size() == 1 ? "" : "s", (LEFT + RIGHT) / 2,
                  BOTTOM + 40);
  job_require(!chart.file || fclose(chart.file) == 0, "cannot write the chart");
}
