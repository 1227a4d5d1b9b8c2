#version 460
// Bounds one level of nodes, in any number of trees, from the level below.
#include "tracing/tree.glsl"

layout(local_size_x = 64) in;
layout(push_constant, scalar) uniform Push { JobRange range; };

void main() {
    uint node = THREAD_INDEX, low = 0u, high = range.jobCount - 1u;
    if (node >= range.end) return;
    FitJobPtr jobs = FitJobPtr(range.jobs);
    FIND_LAST(low, high, jobs.at[middle].first, node);
    FitJob job = jobs.at[low];
    node -= job.first;
    Box children[4];
    [[unroll]] for (uint child = 0u; child < 4u; child++) {
        uint index = min(4u * node + child, job.childCount - 1u);
        children[child] = boxOf(FramePtr(job.children + uint64_t(index) * job.childBytes).at[0]);
        if (index != 4u * node + child) children[child] = NO_BOX;
    }
    storeNode(job.nodes + node * NODE_BYTES, children);
}
