#version 460
// variant: VARYING_ALPHA
// A subgroup a meshlet: snaps its vertices, discards the triangles whose box holds no sample,
// draws the small ones a thread each, and defers the rest.
#extension GL_KHR_memory_scope_semantics : require
#include "raster/fragment.glsl"
#include "raster/step.glsl"

layout(local_size_x_id = 8) in; // SUBGROUP_SIZE * RASTER_SUBGROUPS
layout(constant_id = 10) const uint VERTEX_BATCH = 1; // loads that a lane keeps in flight

const int BEHIND = -0x40000000; // the position of a vertex on the wrong side of the near plane

shared uint cells[RASTER_SUBGROUPS][MAX_VERTICES]; // nextPixel, as x | y << 16
shared ivec2 positions[RASTER_SUBGROUPS][MAX_VERTICES];
shared float depths[RASTER_SUBGROUPS][MAX_VERTICES];
shared uint survivors[RASTER_SUBGROUPS][MAX_TRIANGLES]; // a triangle's bytes | its number << 24
shared uint masks[RASTER_SUBGROUPS][8]; // for set-up, then for mesh shaders

#define OWN (RASTER_SUBGROUPS == 1u ? 0u : gl_SubgroupID)
#define LANE gl_SubgroupInvocationID

uint softwareCount = 0u, hardwareCount = 0u;

// A dense meshlet leaves only a few triangles, so each waits in a lane until all lanes have one.
struct Waiting {
    Triangle triangle;
    uint64_t id;
    uint flags; // NONE if this lane has nothing to draw
};
Waiting waiting;

// Unlike subgroupBarrier(), this does not wait for the atomics on the keys.
void syncShared() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

void storeVertex(uint vertex, vec3 point) {
    float depth;
    ivec2 position = snap(point, depth);
    ivec2 cell = nextPixel(position);
    // A cell of its own keeps every triangle at a vertex behind the camera from being discarded.
    cells[OWN][vertex] = isBehind(point) ? 0x80008000u + vertex * 0x10001u : uint(cell.x | cell.y << 16);
    positions[OWN][vertex] = ivec2(isBehind(point) ? BEHIND : position.x, position.y);
    depths[OWN][vertex] = depth;
}

void snapVertices(Item item, Placement placement) {
    uint last = vertexCount(item.counts) - 1u, start = 0u;
    do {
        uint indices[VERTEX_BATCH];
        vec3 points[VERTEX_BATCH];
        [[unroll]] for (uint i = 0u; i < VERTEX_BATCH; i++)
            indices[i] = placement.topology.at[item.topology + min(start + i * SUBGROUP_SIZE + LANE, last)];
        [[unroll]] for (uint i = 0u; i < VERTEX_BATCH; i++) points[i] = placement.positions.at[indices[i]];
        [[unroll]] for (uint i = 0u; i < VERTEX_BATCH; i++)
            if (start + i * SUBGROUP_SIZE <= last)
                storeVertex(start + i * SUBGROUP_SIZE + LANE, toView(placement.toView, points[i]));
    } while ((start += VERTEX_BATCH * SUBGROUP_SIZE) <= last);
}

// The bytes of this lane's four triangles, which fill three words.
uvec3 triangleWords(Item item, Placement placement, uint start) {
    uint first = min(start + 4u * LANE, triangleCount(item.counts) - 1u);
    uint word = item.topology + vertexCount(item.counts) + first / 4u * 3u;
    return uvec3(placement.topology.at[word], placement.topology.at[word + 1u], placement.topology.at[word + 2u]);
}

// A box holds a sample only if its corners' cells differ in both x and y. Returns how many do.
uint findSurvivors(Item item, Placement placement, uvec3 words) {
    uint triangles = triangleCount(item.counts), found = 0u, start = 0u;
    do {
        uint first = start + 4u * LANE;
        if (start > 0u) words = triangleWords(item, placement, start);
        uvec4 bytes = uvec4(words.x, words.x >> 24 | words.y << 8, words.y >> 16 | words.z << 16, words.z >> 8);
        uint passed = 0u;
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uvec3 corners = localCorners(bytes[i]);
            uint cell = cells[OWN][corners.x];
            uint differs = (cell ^ cells[OWN][corners.y]) | (cell ^ cells[OWN][corners.z]);
            if (first + i < triangles && (differs & 0xFFFFu) != 0u && differs > 0xFFFFu) passed |= 1u << i;
        }
        if (subgroupAny(passed != 0u)) [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uvec4 ballot = subgroupBallot(has(passed, 1u << i));
            if (has(passed, 1u << i))
                survivors[OWN][found + subgroupBallotExclusiveBitCount(ballot)] = (bytes[i] & 0xFFFFFFu) | (first + i) << 24;
            found += subgroupBallotBitCount(ballot);
        }
    } while (4u * SUBGROUP_SIZE < MAX_TRIANGLES && (start += 4u * SUBGROUP_SIZE) < triangles);
    return found;
}

void drawWaiting() {
    uint flags = waiting.flags;
    waiting.flags = NONE;
    float area = signedArea(waiting.triangle, true);
    if (flags == NONE || isDropped(area, flags)) return;
    softwareCount++;
    Triangle t = anticlockwise(waiting.triangle, area);
    ivec4 box = sampleBox(t);
    Edges edges = edgesFrom(t, box.xy, true);
    DepthPlane plane = depthPlane(t, true);
    ivec3 row = edges.atOrigin, here = row;
    // One flat loop, so that lanes with boxes of different shapes stay in step.
    ivec2 pixel = box.xy;
    do {
        if (isCovered(here)) writeFragment(pixel, depthAt(plane, pixel), waiting.id, flags);
        bool wraps = pixel.x + 1 == box.z;
        row += wraps ? edges.stepY : ivec3(0);
        here = wraps ? row : here + edges.stepX;
        pixel = wraps ? ivec2(box.x, pixel.y + 1) : ivec2(pixel.x + 1, pixel.y);
    } while (pixel.y < box.w);
}

// Returns the samples in its box if it was deferred, or else 0.
uint classify(uint survivor, uint64_t firstId, uint flags) {
    uvec3 corners = localCorners(survivor);
    uint triangle = survivor >> 24;
    Triangle t = Triangle(positions[OWN][corners.x], positions[OWN][corners.y], positions[OWN][corners.z],
        vec3(depths[OWN][corners.x], depths[OWN][corners.y], depths[OWN][corners.z]));
    ivec2 extent = highCorner(t) - lowCorner(t);
    uint samples = boxSamples(sampleBox(t)), list = 0u;
    if (max(extent.x, extent.y) < THREAD_EXTENT && samples <= min(THREAD_SAMPLES, draw.softwareLimit)) {
        waiting = Waiting(t, firstId + triangle, samples > 0u ? flags : NONE);
        return 0u;
    }
    if (highCorner(t).x == BEHIND) return 0u;
    if (leavesGuardBand(t)) {
        samples = uint(view.size.x * view.size.y);
    } else if (isDropped(signedArea(t, false), flags)) {
        return 0u;
    } else if (draw.usesMeshShader != 0u && goesToHardware(false, samples)) {
        hardwareCount++;
        list = 4u;
    }
    atomicOr(masks[OWN][list + triangle / 32u], 1u << (triangle % 32u));
    return samples;
}

void listDeferred(uint item, uint64_t fill) {
    atomicAdd(lists.at[0].fill, fill);
    for (uint list = 0u; list < 2u; list++) {
        Deferred entry;
        entry.item = item;
        uint triangles = 0u;
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            entry.mask[i] = masks[OWN][list * 4u + i];
            masks[OWN][list * 4u + i] = 0u;
            triangles += uint(bitCount(entry.mask[i]));
        }
        if (triangles == 0u) continue;
        uint index;
        if (list == 0u) {
            index = atomicAdd(lists.at[0].toSetup, 1u);
            atomicAdd(lists.at[0].setupTriangles, triangles);
            uint runs = MAX_TRIANGLES / SUBGROUP_SIZE;
            COVER(lists.at[0].setupGroups, index * runs, (index + 1u) * runs, 1u, draw.maxGroups);
        } else {
            index = atomicAdd(lists.at[0].toMeshShader, 1u);
            COVER(lists.at[0].taskGroups, index, index + 1u, TASK_ENTRIES, draw.deferredCapacity / TASK_ENTRIES);
        }
        if (index < draw.deferredCapacity) draw.deferred.at[list * draw.deferredCapacity + index] = entry;
    }
}

void main() {
    uint count = lists.at[0].items, stride = gl_NumWorkGroups.x * RASTER_SUBGROUPS;
    uint next = gl_WorkGroupID.x * RASTER_SUBGROUPS + OWN, parts = 1u, part = 0u;
    if (count <= FEW_ITEMS) {
        parts = ITEM_PARTS;
        part = next % ITEM_PARTS;
        next /= ITEM_PARTS;
    }
    if (count > draw.itemCapacity || next >= count) return;
    for (uint i = LANE; i < 8u; i += SUBGROUP_SIZE) masks[OWN][i] = 0u;

    waiting.flags = NONE;
    uint filled = 0u; // lanes that were given a triangle since the last draw
    uint base = kind * draw.itemCapacity;
    Item coming = draw.items.at[base + next];
    do {
        Item item = coming;
        coming = draw.items.at[base + min(next + stride, count - 1u)];
        Placement placement = draw.placements.at[item.instance];
        uvec3 words = triangleWords(item, placement, 0u);
        snapVertices(item, placement);
        syncShared();
        uint found = findSurvivors(item, placement, words);
        syncShared();
        uint fill = 0u, end = min(found, (part + 1u) * (MAX_TRIANGLES / parts));
        uint taken = min(part * (MAX_TRIANGLES / parts), end);
        bool isLast = next + stride >= count;
        if (taken < end || isLast) do {
            uint taking = min(end - taken, SUBGROUP_SIZE - filled);
            if (LANE - filled < taking)
                fill += classify(survivors[OWN][taken + LANE - filled], triangleId(placement.firstBundle, item, 0u), itemFlags(item));
            taken += taking;
            filled += taking;
            if (filled == SUBGROUP_SIZE || isLast) {
                drawWaiting();
                filled = 0u;
            }
        } while (taken < end);
        syncShared();
        if (subgroupAny(fill != 0u)) {
            uint64_t total = subgroupAdd(uint64_t(fill));
            if (subgroupElect()) listDeferred(base + next, total);
        }
    } while ((next += stride) < count);

    COUNT_DRAWN(uvec2(softwareCount, hardwareCount));
}
