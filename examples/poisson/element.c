#include "element.h"

#include <math.h>

/* The Legendre polynomials of degrees `order` and `order` - 1 at x. */
static void legendre(int order, double x, double *value, double *lower) {
  *lower = 1;
  *value = x;
  for (int k = 2; k <= order; k++) {
    const double next = ((2 * k - 1) * x * *value - (k - 1) * *lower) / k;
    *lower = *value;
    *value = next;
  }
}

basis basis_create(int order) {
  const int n = order + 1;
  basis b = {.nodes = n, .points = n * n * n};
  double p[MAX_NODES], lower;
  for (int i = 0; i < n; i++) {
    /* The nodes are the zeros of x P[order] - P[order - 1]: Newton, from Chebyshev's nodes. */
    double x = -cos(PI * i / order);
    for (int step = 0; step < 10; step++) {
      legendre(order, x, &p[i], &lower);
      x -= (x * p[i] - lower) / (n * p[i]);
    }
    b.node[i] = x;
    b.weight[i] = 2 / (order * n * p[i] * p[i]);
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (i == j) continue;
      b.derivative[i][j] = p[i] / (p[j] * (b.node[i] - b.node[j]));
      b.derivative[i][i] -= b.derivative[i][j]; /* a constant has no slope */
    }
  return b;
}

/* The derivatives of u along the three reference axes, at point (i, j, k). */
static inline void gradient(const basis *b, const double *u, int i, int j, int k, double du[3]) {
  const int n = b->nodes;
  du[0] = du[1] = du[2] = 0;
  for (int l = 0; l < n; l++) {
    du[0] += b->derivative[i][l] * u[l + n * (j + n * k)];
    du[1] += b->derivative[j][l] * u[i + n * (l + n * k)];
    du[2] += b->derivative[k][l] * u[i + n * (j + n * l)];
  }
}

static double dot3(const double a[3], const double b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* jacobian[c][r] is the derivative of coordinate c along reference axis r. */
static geometry point_geometry(double jacobian[3][3], double weight) {
  double adjugate[3][3], determinant = 0;
  for (int r = 0; r < 3; r++)
    for (int c = 0; c < 3; c++)
      adjugate[r][c] = jacobian[(c + 1) % 3][(r + 1) % 3] * jacobian[(c + 2) % 3][(r + 2) % 3] -
                       jacobian[(c + 1) % 3][(r + 2) % 3] * jacobian[(c + 2) % 3][(r + 1) % 3];
  for (int c = 0; c < 3; c++) determinant += adjugate[0][c] * jacobian[c][0];

  geometry g = {.mass = weight * determinant};
  for (int r = 0; r < 3; r++)
    for (int s = 0; s < 3; s++)
      g.metric[r][s] = weight / determinant * dot3(adjugate[r], adjugate[s]);
  return g;
}

void element_geometry(const basis *b, double x[3][MAX_POINTS], geometry *g) {
  const int n = b->nodes;
  for (int p = 0; p < b->points; p++) {
    const int i = p % n, j = p / n % n, k = p / n / n;
    double jacobian[3][3];
    for (int c = 0; c < 3; c++) gradient(b, x[c], i, j, k, jacobian[c]);
    g[p] = point_geometry(jacobian, b->weight[i] * b->weight[j] * b->weight[k]);
  }
}

/* The transpose of `gradient`, at point (i, j, k). */
static inline double divergence(const basis *b, double (*flux)[3], int i, int j, int k) {
  const int n = b->nodes;
  double sum = 0;
  for (int l = 0; l < n; l++)
    sum += b->derivative[l][i] * flux[l + n * (j + n * k)][0] +
           b->derivative[l][j] * flux[i + n * (l + n * k)][1] +
           b->derivative[l][k] * flux[i + n * (j + n * l)][2];
  return sum;
}

void element_stiffness(const basis *b, const geometry *g, const double *u, double *w) {
  const int n = b->nodes;
  double flux[MAX_POINTS][3], du[3];
  for (int k = 0, p = 0; k < n; k++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++, p++) {
        gradient(b, u, i, j, k, du);
        for (int r = 0; r < 3; r++) flux[p][r] = dot3(g[p].metric[r], du);
      }
  for (int k = 0, p = 0; k < n; k++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++, p++) w[p] = divergence(b, flux, i, j, k);
}

void element_diagonal(const basis *b, const geometry *g, double *diagonal) {
  const int n = b->nodes, stride[3] = {1, n, n * n};
  const double(*d)[MAX_NODES] = b->derivative;
  for (int p = 0; p < b->points; p++) {
    diagonal[p] = 0;
    for (int r = 0; r < 3; r++) {
      const int s = (r + 1) % 3, i = p / stride[r] % n, j = p / stride[s] % n;
      diagonal[p] += 2 * d[i][i] * d[j][j] * g[p].metric[r][s];
      for (int l = 0; l < n; l++)
        diagonal[p] += d[l][i] * d[l][i] * g[p + (l - i) * stride[r]].metric[r][r];
    }
  }
}
