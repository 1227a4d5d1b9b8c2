// Points and segments of curves, as the tracer bounds and meets them. primitives.glsl includes this.
#ifndef TRACING_ROUND_PRIMITIVES_GLSL
#define TRACING_ROUND_PRIMITIVES_GLSL
#include "../rounds.glsl"

Box boxAround(vec4 ball) { return Box(ball.xyz - ball.w, ball.xyz + ball.w); }

vec4 loadPoint(Source source, BlockHeader block, uint index) {
    return loadPoint(source.topology, block.topology, loadGrid(source.topology, block.topology), index);
}

Box boundRound(Source source, BlockHeader block, uint index) {
    if (!isCurves(source.kind)) return boxAround(loadPoint(source, block, index));
    Segment segment = loadSegment(source.positions, source.topology, block.topology, index);
    Box box = NO_BOX;
    [[unroll]] for (uint corner = 0u; corner <= CURVE_STROKES; corner++)
        box = joined(box, boxAround(alongSegment(segment, float(corner) / float(CURVE_STROKES))));
    return box;
}

// A ray meets them only from outside, as in Cycles.
bool meetRound(Source source, BlockHeader block, uint index, LocalRay ray, out float range) {
    if (!isCurves(source.kind)) {
        vec4 point = loadPoint(source, block, index);
        Approach found = approach(Stroke(point, point, 0u), -fromRay(ray, point.xyz), ray.direction);
        range = found.range - found.inside;
        return found.meets;
    }
    Segment segment = loadSegment(source.positions, source.topology, block.topology, index);
    float speed = length(ray.direction);
    range = 3e38;
    uint part = 0u;
    [[dont_unroll]] do {
        Stroke stroke = strokeOf(segment, part, CURVE_STROKES);
        Approach found = approach(stroke, -fromRay(ray, stroke.from.xyz), ray.direction);
        // What lies within a strand's width is the strand that the ray has left.
        bool isOther = found.range * speed > 2.0 * found.radius;
        if (found.meets && isOther) range = min(range, found.range - found.inside);
    } while (++part < CURVE_STROKES);
    return range < 3e38;
}

#endif
