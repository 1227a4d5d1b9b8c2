#version 460
// Makes each meshlet's block: sorts its triangles into a k-d tree, and bounds that tree's nodes.
#include "tracing/primitives.glsl"

layout(local_size_x = MAX_TRIANGLES) in;
layout(push_constant, scalar) uniform Push { JobRange range; };

shared Box boxes[MAX_TRIANGLES];
shared vec3 centres[MAX_TRIANGLES];
shared uint keys[MAX_TRIANGLES];

// The axis along which a sample of these centres spreads most.
uint widestAxis(uint first, uint count) {
    Box spread = NO_BOX;
    [[unroll]] for (uint index = 0u; index < 8u; index++) {
        vec3 centre = centres[first + (2u * index + 1u) * count / 16u];
        spread = joined(spread, Box(centre, centre));
    }
    vec3 size = spread.high - spread.low;
    return size.x >= max(size.y, size.z) ? 0u : size.y >= size.z ? 1u : 2u;
}

// Sorts runs of `size` places, each along its own axis. Returns this triangle's new place.
uint sortRuns(uint place, vec3 centre, uint size, uint count) {
    uint first = place & ~(size - 1u), used = min(count - min(first, count), size);
    centres[place] = centre;
    barrier();
    uint axis = widestAxis(first, used);
    int bits = floatBitsToInt(centre[axis] - centres[first][axis]);
    uint key = uint(bits ^ (bits >> 31 | int(0x80000000u))) & ~127u | place;
    keys[place] = key;
    barrier();
    uint rank = 0u, other = 0u;
    do rank += uint(keys[first + other] < key);
    while (++other < used);
    barrier();
    return place < count ? first + rank : place;
}

// Makes one level of nodes from every `stride`th box, and leaves their own boxes in its place.
void boundLevel(uint64_t block, uint firstCode, uint stride) {
    uint node = gl_LocalInvocationID.x, first = 4u * stride * node;
    if (node < firstCode) {
        Box children[4];
        [[unroll]] for (uint child = 0u; child < 4u; child++) {
            children[child] = boxes[first + child * stride];
            if (stride == 2u) children[child] = joined(children[child], boxes[first + child * stride + 1u]);
        }
        boxes[first] = storeNode(block + nodeIndex(firstCode + node) * NODE_BYTES, children);
    }
    barrier();
}

void boundPoints(uint64_t block) {
    if (gl_LocalInvocationID.x != 0u) return;
    Box children[4];
    [[unroll]] for (uint child = 0u; child < 4u; child++) {
        children[child] = NO_BOX;
        for (uint place = 0u; place < POINT_LEAF; place++) children[child] = joined(children[child], boxes[child * POINT_LEAF + place]);
    }
    storeNode(block, children);
}

void main() {
    uint number = GROUP_INDEX, low = 0u, high = range.jobCount - 1u;
    if (number >= range.end) return;
    BlockJobPtr jobs = BlockJobPtr(range.jobs);
    FIND_LAST(low, high, jobs.at[middle].first, number);
    BlockJob job = jobs.at[low];
    number -= job.first;
    Source source = sourceOf(job.geometry);
    uint64_t block = job.blocks + uint64_t(number) * blockBytes(source);
    if (uint64_t(job.order) != 0ul) number = job.order.at[number];

    MeshletPtr meshlets = view.scene.geometries.at[job.geometry].meshlets;
    BlockHeader header = BlockHeader(meshlets.at[number].topology, meshlets.at[number].counts, number, 0u);
    uint count = triangleCount(header.counts), place = gl_LocalInvocationID.x, word = NONE;
    if (place == 0u) BlockHeaderPtr(block + headerOffset(source)).at[0] = header;
    Box box = NO_BOX;
    bool isSorted = job.isRefit != 0u && !hasPointBlocks(source);
    if (place < count) box = boundPrimitive(source, header, isSorted ? UintPtr(block + BLOCK_TRIANGLES).at[place] >> 24 : place, word);
    if (hasPointBlocks(source)) {
        boxes[place] = box;
        barrier();
        boundPoints(block);
        return;
    }

    // The halves of a quad tend to share their box's centre, and so a leaf.
    vec3 centre = 0.5 * box.low + 0.5 * box.high;
    uint size = 2u << findMSB(max(count, 3u) - 1u);
    if (!isSorted) do place = sortRuns(place, centre, size, count);
    while ((size >>= 1) > 2u);
    UintPtr(block + BLOCK_TRIANGLES).at[place] = word;
    boxes[place] = box;
    barrier();
    boundLevel(block, 16u, 2u);
    boundLevel(block, 4u, 8u);
    boundLevel(block, 1u, 32u);
}
