/* One curved hexahedral spectral element: the numerics, which need no communication. */
#ifndef ELEMENT_H
#define ELEMENT_H

#define PI 3.14159265358979323846

enum { MAX_NODES = 12, MAX_POINTS = MAX_NODES * MAX_NODES * MAX_NODES };

/* Lagrange polynomials on the Gauss-Lobatto-Legendre nodes of [-1, 1]. An element holds their
 * tensor product, with the first axis running fastest. */
typedef struct {
  int nodes, points; /* along an edge, and in an element */
  double node[MAX_NODES], weight[MAX_NODES];
  double derivative[MAX_NODES][MAX_NODES]; /* [i][j]: of polynomial j at node i */
} basis;

/* The geometry at one point, with the quadrature weight folded in. */
typedef struct {
  double mass;
  double metric[3][3];
} geometry;

basis basis_create(int order);

/* From the coordinates x[axis][point]. */
void element_geometry(const basis *b, double x[3][MAX_POINTS], geometry *g);

/* w = A u, where A is the element's stiffness matrix. */
void element_stiffness(const basis *b, const geometry *g, const double *u, double *w);

/* The diagonal of A. */
void element_diagonal(const basis *b, const geometry *g, double *diagonal);

#endif
