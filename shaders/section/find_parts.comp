#version 460
// Gives each triangle of a mesh that is not closed its role, in steps. A thread takes a triangle.
//
// Triangles that alone share an edge form a patch. Patches with a border are sheets, or parts with
// holes. The others form closed parts. Where those share walls or have faces flipped, the sides of
// triangles that face each other round an edge are joined into shells, and each shell bounds a cell.
#include "closedness.glsl"

layout(local_size_x = 128) in;

layout(constant_id = 0) const uint STEP = LINK_EDGES;

layout(push_constant, scalar) uniform PartsBlock { PartsJob job; };

// Flags. The low three bits are a triangle's edges that lack a partner.
const uint LOOSE_EDGES = 7;
const uint PATCH_HAS_BORDER = 8;

const uint LONGEST_CHAIN = 64;  // bounds the work where thousands of faces share an edge
const float LARGEST_HOLE = 0.1; // as a share of a part's area
const float LEAN = 5e-4;        // radians: more than rounding, and less than any real wedge

StudiedMesh mesh;
uvec2 meshEdges; // the first, and how many

uint rootOf(UintPtr forest, uint node) {
    uint parent = forest.at[node];
    if (parent != node) do {
        uint above = forest.at[parent];
        if (above != parent) forest.at[node] = above;
        node = parent;
        parent = above;
    } while (parent != node);
    return node;
}

// The lowest node becomes the root, so the result does not depend on the threads' order.
void unite(UintPtr forest, uint one, uint other) {
    [[dont_unroll]] do {
        uvec2 roots = uvec2(rootOf(forest, one), rootOf(forest, other));
        uint high = max(roots.x, roots.y);
        other = min(roots.x, roots.y);
        one = high == other ? other : atomicCompSwap(forest.at[high], high, other);
        if (one == high) one = other;
    } while (one != other);
}

uvec2 endsOf(uint edge) { return uvec2(job.starts.at[edge], job.starts.at[edge % 3u == 2u ? edge - 2u : edge + 1u]); }
uint bucketOf(uvec2 ends) { return (hashEdge(ends.x, ends.y) + mesh.firstMeshlet) % job.bucketCount; }

// Runs a statement for each edge of the mesh that has these ends. `along` is 1 where it runs from the lower hash, or else -1.
#define FOR_EDGES_AT(ends, other, along, statement) { \
    uint other = job.buckets.at[bucketOf(ends)], steps = 0u; \
    [[dont_unroll]] do { \
        uvec2 found = endsOf(other); \
        int along = found.x < found.y ? 1 : -1; \
        if ((found == ends || found.yx == ends) && other - meshEdges.x < meshEdges.y) { statement; } \
    } while ((other = job.nextEdges.at[other]) != NONE && ++steps < LONGEST_CHAIN); \
}

mat3 cornersAt(uint triangle) { return cornersOf(mesh.geometry, triangle / MAX_TRIANGLES - mesh.firstMeshlet, triangle % MAX_TRIANGLES); }
bool hasBorder(uint triangle) { return has(job.flags.at[job.patches.at[triangle]], PATCH_HAS_BORDER); }

void linkEdges(uint triangle, uvec3 ends) {
    job.parts.at[triangle] = triangle;
    [[unroll]] for (uint side = 0u; side < 2u; side++) job.shells.at[2u * triangle + side] = 2u * triangle + side;
    [[unroll]] for (uint i = 0u; i < 3u; i++) {
        uint edge = 3u * triangle + i;
        job.starts.at[edge] = ends[i];
        job.nextEdges.at[edge] = atomicExchange(job.buckets.at[bucketOf(uvec2(ends[i], ends[(i + 1u) % 3u]))], edge);
    }
}

void joinPatch(uint edge) {
    uvec2 ends = endsOf(edge);
    uint partners = 0u, partner = edge;
    FOR_EDGES_AT(ends, other, along, if (other != edge) { partners++; partner = other; });
    if (partners == 1u && partner < edge) unite(job.parts, edge / 3u, partner / 3u);
    if (partners == 0u) job.flags.at[edge / 3u] |= 1u << edge % 3u;
}

// The angle of an edge's triangle about that edge. Each leans a little toward its back, by its own
// patch's amount, so that faces which coincide have one order at all their edges.
float angleAbout(uint edge, int along) {
    mat3 corners = cornersAt(edge / 3u);
    vec3 from = corners[edge % 3u], to = corners[(edge + 1u) % 3u], wing = corners[(edge + 2u) % 3u] - from;
    vec3 axis = normalize(along > 0 ? to - from : from - to);
    vec3 across = normalize(cross(axis, abs(axis.x) < 0.6 ? vec3(1.0, 0.0, 0.0) : vec3(0.0, 1.0, 0.0)));
    float lean = LEAN * (1.0 + float(scramble(job.patches.at[edge / 3u] - mesh.firstMeshlet * MAX_TRIANGLES) >> 8) / 16777216.0);
    return atan(dot(wing, cross(axis, across)), dot(wing, across) + 1e-30) - float(along) * lean;
}

// The side that looks toward greater angles.
uint leadingSide(uint edge, int along) { return 2u * (edge / 3u) + uint(along > 0); }

void joinShells(uint edge, uvec2 ends, int balance, uint count) {
    int ownAlong = ends.x < ends.y ? 1 : -1;
    float ownAngle = count > 2u ? angleAbout(edge, ownAlong) : 0.0, nearest = 1e30;
    uint facing = leadingSide(edge, -ownAlong), first = edge;
    vec4 wings = vec4(0.0); // summed, of the triangles that run each way
    FOR_EDGES_AT(ends, other, along, if (!hasBorder(other / 3u)) {
        float angle = count > 2u ? angleAbout(other, along) : 0.0;
        float turn = other == edge ? 1e30 : mod(angle - ownAngle, 2.0 * PI);
        wings += vec2(cos(angle), sin(angle)).xyxy * vec2(along > 0, along < 0).xxyy;
        first = min(first, other);
        if (turn < nearest) facing = leadingSide(other, -along);
        nearest = min(nearest, turn);
    });
    // Where faces coincide and look the same way, solids overlap. They have no order, and their insides are one.
    bool isOneInside = balance == 0 && max(length(wings.xy), length(wings.zw)) > 0.499 * float(count);
    uint side = leadingSide(edge, ownAlong);
    unite(job.shells, side, isOneInside ? first / 3u * 2u + side % 2u : facing);
    if (isOneInside) unite(job.shells, side ^ 1u, first / 3u * 2u + (side ^ 1u) % 2u);
}

// Returns whether the edge lacks a partner among the patches of its own sort.
bool joinPart(uint edge) {
    uvec2 ends = endsOf(edge);
    bool bordered = hasBorder(edge / 3u);
    uint first = edge, count = 0u;
    int balance = 0;
    FOR_EDGES_AT(ends, other, along, if (hasBorder(other / 3u) == bordered) { balance += along; count++; first = min(first, other); });
    if (first != edge && (balance == 0 || !bordered)) unite(job.parts, edge / 3u, first / 3u);
    if (!bordered) joinShells(edge, ends, balance, count);
    return balance != 0;
}

void sumPart(uint triangle, mat3 corners) {
    uint part = rootOf(job.parts, triangle), loose = job.flags.at[triangle] & LOOSE_EDGES;
    uint64_t area = toSum(length(areaVector(corners))), volume = toSum(dot(corners[0], areaVector(corners)) / 3.0);
    vec3 lengths = vec3(distance(corners[0], corners[1]), distance(corners[1], corners[2]), distance(corners[2], corners[0]));
    if (loose != 0u) atomicAdd(job.partSums.at[part].rim, toSum(dot(lengths, vec3(uvec3(loose) >> uvec3(0, 1, 2) & 1u))) + 1ul);
    if (hasBorder(triangle)) atomicAdd(job.partSums.at[part].area, area);
    else [[unroll]] for (uint side = 0u; side < 2u; side++) {
        uint shell = rootOf(job.shells, 2u * triangle + side);
        atomicAdd(job.shellSums.at[shell].volume, side == 0u ? volume : -volume);
        atomicAdd(job.shellSums.at[shell].areas[side], area);
    }
}

void orientPart(uint triangle) {
    [[unroll]] for (uint side = 2u * triangle; side < 2u * triangle + 2u; side++) {
        ShellSums shell = job.shellSums.at[side];
        if (int64_t(shell.volume) < 0l) atomicAdd(job.partSums.at[rootOf(job.parts, triangle)].outward, shell.areas[1] - shell.areas[0]);
    }
}

// A cell is solid unless two thirds of its walls show it the side that the outside sees, as a room's do.
int fillOf(uint side, bool isInsideOut) {
    ShellSums shell = job.shellSums.at[rootOf(job.shells, side)];
    uint64_t inner = isInsideOut ? shell.areas[1] : shell.areas[0], outer = isInsideOut ? shell.areas[0] : shell.areas[1];
    return int64_t(shell.volume) <= 0l || 2ul * inner <= outer ? 0 : isInsideOut ? -1 : 1;
}

Role roleOf(uint triangle) {
    uint part = rootOf(job.parts, triangle);
    PartSums sums = job.partSums.at[part];
    if (sums.rim == 0ul) return Role(FACES_OUT, 0.0);
    if (!hasBorder(triangle)) {
        bool isInsideOut = int64_t(sums.outward) < 0l;
        int step = fillOf(2u * triangle, isInsideOut) - fillOf(2u * triangle + 1u, isInsideOut);
        return Role(step > 0 ? FACES_OUT : step < 0 ? FACES_IN : ENCLOSES_NOTHING, 0.0);
    }
    // A hole is at most a disc of its rim. That of a wall with no top or bottom is as large as its cut.
    float area = fromSum(sums.area), rim = fromSum(sums.rim);
    bool hasSmallHoles = rim * rim / (4.0 * PI) < LARGEST_HOLE * area;
    bool isNearlyClosed = mesh.areaIfNearlyClosed > 0.0 && (hasSmallHoles || area > 0.5 * mesh.areaIfNearlyClosed);
    return Role(FIRST_OPEN_PART + part, isNearlyClosed ? ANY_CUT : hasSmallHoles ? area : LARGEST_HOLE * area);
}

void main() {
    uint meshlet = GROUP_INDEX, triangle = THREAD_INDEX, low = 0u, high = job.meshCount;
    FIND_LAST(low, high, job.meshes.at[middle].firstMeshlet, meshlet);
    if (low == job.meshCount) return;
    mesh = job.meshes.at[low];
    meshEdges = 3u * MAX_TRIANGLES * uvec2(mesh.firstMeshlet, job.meshes.at[low + 1u].firstMeshlet - mesh.firstMeshlet);
    if (triangle % MAX_TRIANGLES >= trianglesIn(mesh.geometry, meshlet - mesh.firstMeshlet)) return;
    if (STEP == LINK_EDGES) {
        uvec3 ends = hashCorners(cornersAt(triangle));
        bool isDegenerate = any(equal(ends, ends.yzx));
        job.roles.at[triangle] = Role(isDegenerate ? ENCLOSES_NOTHING : FACES_OUT, 0.0);
        if (!isDegenerate) linkEdges(triangle, ends);
        return;
    }
    if (job.roles.at[triangle].part == ENCLOSES_NOTHING) return;
    uint i = 0u, loose = 0u;
    if (STEP == JOIN_PATCHES) {
        [[dont_unroll]] do joinPatch(3u * triangle + i);
        while (++i < 3u);
    } else if (STEP == MARK_BORDERS) {
        job.patches.at[triangle] = rootOf(job.parts, triangle);
        if (has(job.flags.at[triangle], LOOSE_EDGES)) atomicOr(job.flags.at[job.patches.at[triangle]], PATCH_HAS_BORDER);
    } else if (STEP == JOIN_PARTS) {
        [[dont_unroll]] do loose |= uint(joinPart(3u * triangle + i)) << i;
        while (++i < 3u);
        job.flags.at[triangle] = job.flags.at[triangle] & ~LOOSE_EDGES | loose;
    } else if (STEP == SUM_PARTS) {
        sumPart(triangle, inUnitSphere(mesh.geometry, cornersAt(triangle)));
    } else if (STEP == ORIENT_PARTS) {
        orientPart(triangle);
    } else {
        job.roles.at[triangle] = roleOf(triangle);
    }
}
