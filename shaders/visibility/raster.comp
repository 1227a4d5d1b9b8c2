#version 460
// variant: VARYING_ALPHA
// A subgroup a meshlet: snaps its vertices, discards the triangles whose box holds no sample,
// draws the small ones a thread each, and defers the rest.
#extension GL_KHR_memory_scope_semantics : require
#include "raster/fragment.glsl"
#include "raster/step.glsl"

layout(local_size_x_id = 8) in; // RASTER_THREADS

const ivec2 TINY_BOX = ivec2(4, 8); // its samples are the bits of a word
const float BEHIND = -1e30; // the x of a vertex on the wrong side of the near plane

// There are at most two subgroups, so a byte can name a vertex of either.
const uint SLOTS = RASTER_SUBGROUPS * MAX_VERTICES;
shared uint cells[SLOTS]; // the first pixel at or after a vertex, as x | y << 16
shared vec2 positions[SLOTS]; // projected, and not snapped
shared float depths[SLOTS];
shared uint survivors[RASTER_SUBGROUPS * MAX_TRIANGLES]; // a triangle's slots | its number << 24

#define OWN (RASTER_SUBGROUPS == 1u ? 0u : gl_SubgroupID)
#define LANE gl_SubgroupInvocationID

// A dense meshlet leaves only a few triangles, so each waits in a lane until all lanes have one.
mat3 waitingCorners;
uint waitingSource;
uint softwareCount = 0u;

// Unlike subgroupBarrier(), this does not wait for the atomics on the keys.
void syncShared() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

vec3 loadVertex(Item item, Placement placement, uint vertex) {
    uint index = ELEMENT(WordPtr, placement.topology, item.topology + min(vertex, vertexCount(item.counts) - 1u));
    return ELEMENT(Vec3Ptr, placement.positions, index);
}

void storeVertex(Placement placement, uint vertex, vec3 point) {
    point = toView(placement.toView, point);
    vec3 projected = project(point);
    uvec2 bits = uvec2(snap(projected) + SNAP_ZERO);
    uint slot = OWN * MAX_VERTICES + vertex;
    // No pixel is NONE, so only a triangle that is wholly behind is discarded for it.
    cells[slot] = isBehind(point) ? NONE : bitfieldInsert(bits.x >> SUBPIXEL_BITS, bits.y >> SUBPIXEL_BITS, 16, 16);
    positions[slot] = vec2(isBehind(point) ? BEHIND : projected.x, projected.y);
    depths[slot] = projected.z;
}

// The first batch has no branch, into which a compiler would move its loads one after another.
void snapVertices(Item item, Placement placement) {
    vec3 points[VERTEX_BATCH];
    [[unroll]] for (uint i = 0u; i < VERTEX_BATCH; i++) points[i] = loadVertex(item, placement, i * SUBGROUP_SIZE + LANE);
    [[unroll]] for (uint i = 0u; i < VERTEX_BATCH; i++) storeVertex(placement, i * SUBGROUP_SIZE + LANE, points[i]);
    uint start = VERTEX_BATCH * SUBGROUP_SIZE;
    if (start < vertexCount(item.counts)) do storeVertex(placement, start + LANE, loadVertex(item, placement, start + LANE));
    while ((VERTEX_BATCH + 1u) * SUBGROUP_SIZE < MAX_VERTICES && (start += SUBGROUP_SIZE) < vertexCount(item.counts));
}

// The slots of this lane's four triangles, which fill three words.
uvec3 triangleWords(Item item, Placement placement, uint start) {
    uint group = min(start / 4u + LANE, (triangleCount(item.counts) - 1u) / 4u);
    WordPtr words = WordPtr(WordPtrElement(placement.topology) + (item.topology + vertexCount(item.counts) + group * 3u));
    return uvec3(words.at[0], words.at[1], words.at[2]) & 0x7F7F7F7Fu | OWN * 0x80808080u;
}

uint cellOf(uvec3 words, uint corner) { return cells[words[corner / 4u] >> corner % 4u * 8u & 0xFFu]; }

// A box holds a sample only if its corners' cells differ in both x and y. Returns how many do.
uint findSurvivors(Item item, Placement placement, uvec3 words) {
    uint triangles = triangleCount(item.counts), found = 0u, start = 0u;
    do {
        uint first = start + 4u * LANE;
        if (start > 0u) words = triangleWords(item, placement, start);
        uvec4 differs;
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uint cell = cellOf(words, 3u * i);
            differs[i] = (cell ^ cellOf(words, 3u * i + 1u)) | (cell ^ cellOf(words, 3u * i + 2u));
        }
        uvec4 bytes = uvec4(words.x, words.x >> 24 | words.y << 8, words.y >> 16 | words.z << 16, words.z >> 8);
        if (SUBGROUP_SIZE >= 32u || subgroupAny(any(notEqual(differs, uvec4(0u))))) [[unroll]] for (uint i = 0u; i < 4u; i++) {
            bool passed = all(bvec3(int(i) < int(triangles - first), differs[i] << 16 != 0u, differs[i] > 0xFFFFu));
            uvec4 ballot = subgroupBallot(passed);
            uint place = OWN * MAX_TRIANGLES + found + lanesBefore(ballot);
            if (passed) survivors[place] = bitfieldInsert(bytes[i], first + i, 24, 8);
            found += laneCount(ballot);
        }
    } while (4u * SUBGROUP_SIZE < MAX_TRIANGLES && (start += 4u * SUBGROUP_SIZE) < triangles);
    return found;
}

void take(uint survivor, uint item) {
    uvec3 slots = uvec3(survivor, survivor >> 8, survivor >> 16) & 0xFFu;
    [[unroll]] for (int i = 0; i < 3; i++) waitingCorners[i] = vec3(positions[slots[i]], depths[slots[i]]);
    waitingSource = item * MAX_TRIANGLES + (survivor >> 24);
}

// False if it faces away, or has no area.
bool setUp(Triangle waiting, ivec2 origin, out Paint paint, out Edges edges) {
    Item item = sourceItem(waitingSource);
    float area = signedArea(waiting, true);
    if (isDropped(area, itemFlags(item))) return false;
    softwareCount++;
    uint64_t id = triangleId(item, waitingSource);
    Triangle t = anticlockwise(waiting, area);
    edges = edgesFrom(t, origin, true);
    paint = Paint(depthPlane(t.projected), id, itemFlags(item));
    return true;
}

#ifdef VARYING_ALPHA

// Alpha is costly, and few lanes have a fragment that needs it at any one time. So those wait here
// until there is one for every lane.
shared uint64_t pendingKeys[RASTER_SUBGROUPS * 2u * SUBGROUP_SIZE];
shared uint pendingPixels[RASTER_SUBGROUPS * 2u * SUBGROUP_SIZE];
uint pending = 0u;

void addPending(bool hasOne, ivec2 pixel, uint64_t key) {
    uvec4 ballot = subgroupBallot(hasOne);
    uint place = OWN * 2u * SUBGROUP_SIZE + pending + lanesBefore(ballot);
    if (hasOne) {
        pendingKeys[place] = key;
        pendingPixels[place] = pixel.x | pixel.y << 16;
    }
    pending += laneCount(ballot);
}

void writePending() {
    uint count = min(pending, SUBGROUP_SIZE);
    pending -= count;
    uint place = OWN * 2u * SUBGROUP_SIZE + pending + LANE;
    syncShared();
    uint64_t key = pendingKeys[place];
    uint pixel = pendingPixels[place];
    syncShared();
    if (LANE < count) writeTranslucent(ivec2(pixel & 0xFFFFu, pixel >> 16), key);
}

// In each round, every lane tries its triangle's next sample.
void drawSmall(bool hasOne, Triangle waiting, ivec4 box, bool allTiny, bool isLast) {
    Paint paint;
    Edges edges;
    if (hasOne) hasOne = setUp(waiting, box.xy, paint, edges);
    vec3 perUnit = pixelsPerUnit(edges.stepX);
    ivec2 span = ivec2(1, 0), size = box.zw - box.xy;
    int row = -1;
    bool goesOn;
    [[dont_unroll]] do {
        if (hasOne && span.x > span.y) [[dont_unroll]] do {
            span = rowSpan(edges.atOrigin + edges.stepY * ++row, perUnit, size.x);
            hasOne = row < size.y;
        } while (hasOne && span.x > span.y);
        ivec2 offset = ivec2(span.x++, row), pixel = box.xy + offset;
        uint64_t key;
        bool wanted = hasOne && isCovered(edgesAt(edges, offset)) && keyOf(pixel, depthAt(paint.plane, pixel), paint.id, key)
            && isWanted(pixelIndex(pixel), key);
        addPending(wanted, pixel, key);
        goesOn = laneCount(subgroupBallot(hasOne)) != 0u;
        if (pending >= SUBGROUP_SIZE || (isLast && !goesOn)) writePending();
    } while (goesOn);
}

#else

// Finds the covered samples first, so that the lanes write together.
void drawTiny(Paint paint, Edges edges, ivec2 origin, ivec2 size) {
    uint missed = 0u;
    int row = 0;
    [[dont_unroll]] do {
        ivec3 here = edges.atOrigin;
        [[unroll]] for (int x = 0; x < TINY_BOX.x; x++, here += edges.stepX)
            missed = missed << 1 | uint(here.x | here.y | here.z) >> 31;
        edges.atOrigin += edges.stepY;
    } while (++row < size.y);
    uint covered = (~missed & 0x11111111u * (0xF0u >> size.x & 0xFu)) << 32 - TINY_BOX.x * size.y;
    if (covered != 0u) do {
        int bit = findMSB(covered);
        covered ^= 1u << bit;
        writeSample(paint, origin + ivec2(~bit & 3, ~bit >> 2 & 7));
    } while (covered != 0u);
}

void drawRows(Paint paint, Edges edges, ivec2 origin, ivec2 size) {
    vec3 perUnit = pixelsPerUnit(edges.stepX);
    int row = 0;
    [[dont_unroll]] do {
        ivec2 span = rowSpan(edges.atOrigin, perUnit, size.x);
        if (span.x <= span.y) [[dont_unroll]] do writeIfCovered(paint, edges, origin, ivec2(span.x, 0));
        while (++span.x <= span.y);
        edges.atOrigin += edges.stepY;
        origin.y++;
    } while (++row < size.y);
}

void drawSmall(bool hasOne, Triangle waiting, ivec4 box, bool allTiny, bool isLast) {
    Paint paint;
    Edges edges;
    if (!hasOne || !setUp(waiting, box.xy, paint, edges)) return;
    if (allTiny) drawTiny(paint, edges, box.xy, box.zw - box.xy);
    else drawRows(paint, edges, box.xy, box.zw - box.xy);
}

#endif

void defer(Triangle waiting, bool large, uint samples) {
    bool clipped = leavesGuardBand(waiting);
    if (large && !clipped) large = !isDropped(signedArea(waiting, false), itemFlags(sourceItem(waitingSource)));
    bool toMesh = large && !clipped && draw.usesMeshShader != 0u && goesToHardware(false, samples);
    uvec4 meshLanes = subgroupBallot(toMesh), setupLanes = subgroupBallot(large && !toMesh);
    uint fill = subgroupAdd(large ? (samples + FILL_UNIT - 1u) / FILL_UNIT : 0u);
    uvec2 counts = uvec2(laneCount(setupLanes), laneCount(meshLanes)), starts = uvec2(0u);
    if (LANE == 0u && fill != 0u) {
        atomicAdd(lists.at[0].fill, uint64_t(fill) * FILL_UNIT);
        if (counts.x != 0u) {
            starts.x = atomicAdd(lists.at[0].toSetup, counts.x);
            COVER(lists.at[0].setupGroups, starts.x, starts.x + counts.x, SUBGROUP_SIZE, draw.maxGroups);
        }
        if (counts.y != 0u) {
            starts.y = atomicAdd(lists.at[0].toMeshShader, counts.y);
            COVER(lists.at[0].taskGroups, starts.y, starts.y + counts.y, TASK_TRIANGLES, draw.deferredCapacity / TASK_TRIANGLES);
            atomicAdd(draw.counters.at[STRIPE].hardware, uint64_t(counts.y));
        }
    }
    starts = subgroupBroadcast(starts, 0u);
    uint index = toMesh ? starts.y + lanesBefore(meshLanes) : starts.x + lanesBefore(setupLanes);
    if (large && index < draw.deferredCapacity) draw.deferred.at[toMesh ? draw.deferredCapacity + index : index] = waitingSource;
}

void drawWaiting(bool hasOne, bool isLast) {
    Triangle waiting = snapped(waitingCorners);
    bool behind = min(min(waitingCorners[0].x, waitingCorners[1].x), waitingCorners[2].x) <= BEHIND;
    ivec2 extent = highCorner(waiting) - lowCorner(waiting);
    ivec4 box = sampleBox(waiting);
    uint samples = behind ? uint(view.size.x * view.size.y) : boxSamples(box);
    bool shows = hasOne && samples > 0u;
    bool small = !behind && max(extent.x, extent.y) < THREAD_EXTENT && samples <= draw.softwareLimit;
    bool tiny = small && all(lessThanEqual(box.zw - box.xy, TINY_BOX));
    bool allTiny = laneCount(subgroupBallot(shows && !tiny)) == 0u;
    if (!allTiny) {
        small = small && abs(signedArea(waiting, true)) <= float(2u * THREAD_AREA) * float(SUBPIXELS * SUBPIXELS);
        if (laneCount(subgroupBallot(shows && !small)) != 0u) defer(waiting, shows && !small, samples);
    }
    drawSmall(shows && small, waiting, box, allTiny, isLast);
}

void main() {
    uint count = lists.at[0].items, stride = gl_NumWorkGroups.x * RASTER_SUBGROUPS;
    uint next = gl_WorkGroupID.x * RASTER_SUBGROUPS + OWN;
    uvec2 share = uvec2(0u, MAX_TRIANGLES); // of an item's survivors
    if (count <= FEW_ITEMS) {
        share = (next % ITEM_PARTS + uvec2(0u, 1u)) * (MAX_TRIANGLES / ITEM_PARTS);
        next /= ITEM_PARTS;
    }
    if (count > draw.itemCapacity || next >= count) return;
    next += kind * draw.itemCapacity;
    uint last = kind * draw.itemCapacity + count - 1u;

    uint filled = 0u; // lanes that were given a triangle since the last draw
    Item coming = ELEMENT(ItemPtr, draw.items, next);
    do {
        Item item = coming;
        coming = ELEMENT(ItemPtr, draw.items, min(next + stride, last));
        Placement placement = ELEMENT(PlacementPtr, draw.placements, item.instance);
        uvec3 words = triangleWords(item, placement, 0u);
        snapVertices(item, placement);
        syncShared();
        uint end = min(findSurvivors(item, placement, words), share.y), taken = min(share.x, end);
        syncShared();
        bool isLast = next + stride > last;
        if (taken < end || isLast) do {
            uint taking = min(end - taken, SUBGROUP_SIZE - filled);
            if (LANE - filled < taking) take(survivors[OWN * MAX_TRIANGLES + taken + LANE - filled], next);
            taken += taking;
            filled += taking;
            if (filled == SUBGROUP_SIZE || isLast) {
                drawWaiting(LANE < filled, isLast);
                filled = 0u;
            }
        } while (taken < end);
        syncShared();
    } while ((next += stride) <= last);

    COUNT_DRAWN(uvec2(softwareCount, 0u));
}
