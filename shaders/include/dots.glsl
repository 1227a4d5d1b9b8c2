// How large a scan's dots are drawn.
#ifndef DOTS_GLSL
#define DOTS_GLSL
#include "view.glsl"

// A dot's radius closes the gaps to its neighbours. But a few points make no surface, and stay small.
const uint LEAST_SURFACE_POINTS = 1024;
const float LOOSE_DOT_RADIUS = 0.004; // in heights of the frame
const float LARGEST_DOT_RADIUS = 0.3; // likewise; one that brushes the eye must not hide the view

struct DotSize {
    float factor; // the object's point size
    float most;   // pixels of radius, before that
};

DotSize dotSizeOf(uint instance) {
    Instance own = view.scene.instances.at[instance];
    bool isSurface = view.scene.geometries.at[own.geometry].triangleCount >= LEAST_SURFACE_POINTS;
    return DotSize(1.0 + view.scene.objects.at[own.owner].pointGrowth, max((isSurface ? LARGEST_DOT_RADIUS : LOOSE_DOT_RADIUS) / view.frame.y, 1.5));
}

// Pixels for a unit of length at a depth.
float pixelsPerUnit(float z) { return min(abs(view.focal.x), abs(view.focal.y)) / (view.orthographic != 0u ? 1.0 : z); }

// `toPixels` is for a unit of object space.
float dotPixels(DotSize size, float radius, float toPixels) { return min(radius * toPixels, size.most) * size.factor; }

// How far behind its centre a dot is drawn, for a squared distance from it in radii. Where dots
// overlap, each pixel then shows the nearest point, on slopes too. Peeling relies on the far side of
// bounds, so a translucent dot stays within its radius.
float dotRecess(float radius, float squared, uint flags) {
    return radius * min(squared, 1.0) * (has(flags, LETS_LIGHT_THROUGH) ? 1.0 : 3.0);
}

#endif
