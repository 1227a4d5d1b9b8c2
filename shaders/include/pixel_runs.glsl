// Shares a frame's pixels among threads, as passes/pixel_runs.py launches them.
#ifndef RUNS_GLSL
#define RUNS_GLSL

layout(local_size_x = 16, local_size_y = 8) in;

// Pixels that a thread takes along its row. On a CPU, a run spreads the cost of starting a thread
// and of loading a triangle. Neighbouring threads then take neighbouring rows.
layout(constant_id = 2) const uint RUN = 1;

// Lavapipe gives each core an equal stretch of the workgroups. Their rows are a power of two, and
// take the frame's bands in bit-reversed order, so that every stretch is a fair sample of it.
ivec2 startOfRun() {
    if (RUN == 1u) return ivec2(gl_GlobalInvocationID.xy);
    uint band = bitfieldReverse(gl_WorkGroupID.y) >> 1 >> (31 - findMSB(gl_NumWorkGroups.y));
    return ivec2((uvec2(gl_WorkGroupID.x, band) * gl_WorkGroupSize.yx + gl_LocalInvocationID.yx) * uvec2(RUN, 1u));
}

// Runs a statement for each of this thread's pixels.
#define FOR_EACH_PIXEL(pixel, statement) { \
    ivec2 pixel = startOfRun(); \
    int end = min(pixel.x + int(RUN), view.size.x); \
    if (all(lessThan(pixel, view.size))) [[dont_unroll]] do { statement; } while (RUN > 1u && ++pixel.x < end); \
}

#endif
