#ifndef SEAM_API_SF_H
#define SEAM_API_SF_H

#include "api/context.h"
#include "plan/sf.h"

struct seam_sf {
  plan_handle base;
  sf_pattern pattern;
  route *routes[SF_DIRECTIONS][ROUTE_STYLES]; /* each made on first use */
};

#define REQUIRE_FOREST(sf) REQUIRE(sf, "the star forest is NULL")

#endif
