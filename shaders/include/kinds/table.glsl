// The kinds of primitive that meshlets hold. native_bridge/geometry/kinds.py has the host's side.
#ifndef KINDS_TABLE_GLSL
#define KINDS_TABLE_GLSL

const uint TRIANGLES = 0;
const uint SPHERES = 1;
const uint DOTS = 2; // a scan's points: discs of a few pixels, which rays do not meet
const uint CURVES = 3;
const uint SPLATS = 4;

// These compile a kind out of scenes that lack it. A kernel that is not told is ready for all.
layout(constant_id = 110) const bool HAS_POINTS = true;
layout(constant_id = 111) const bool HAS_CURVES = true;
layout(constant_id = 118) const bool HAS_SPLATS = true;
const bool HAS_ANALYTIC = HAS_POINTS || HAS_CURVES || HAS_SPLATS;

// Every kind but triangles is analytic: see analytic.glsl.
#define isAnalytic(kind) (HAS_ANALYTIC && (kind) != TRIANGLES)
bool isPoints(uint kind) { return HAS_POINTS && (kind == SPHERES || kind == DOTS); }
bool isCurves(uint kind) { return HAS_CURVES && kind == CURVES; }
bool isSplats(uint kind) { return HAS_SPLATS && kind == SPLATS; }

// The statistics count triangles, points, segments and splats apart.
const uint PRIMITIVE_COUNTERS = 4;
uint counterOf(uint kind) { return isSplats(kind) ? 3u : isCurves(kind) ? 2u : isPoints(kind) ? 1u : 0u; }

// Culling lists meshlets by the kernels that draw them: raster.comp, or strokes.comp. Splats are only marked.
const uint RASTERIZERS = 2;
uint rasterizerOf(uint kind) { return isAnalytic(kind) ? 1u : 0u; }
uint rasterizersInUse() { return HAS_POINTS || HAS_CURVES ? 2u : 1u; } // the last that the scene needs, plus 1

#endif
