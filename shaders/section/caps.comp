#version 460
// Draws caps into keys that are still empty. A subgroup takes a tile, a row to a lane.
//
// A plane cuts a closed mesh along closed loops, and a pixel is inside where those wind round it.
// Each instance is counted alone, so parts may touch, nest and overlap: the smallest one shows.
#include "caps.glsl"

layout(local_size_x_id = 0) in;

// Runs a statement for each pixel of this lane's row that has its bit set.
#define FOR_PIXELS(pixel, bits, statement) { \
    uvec4 left = bits; \
    if (left != uvec4(0u)) [[dont_unroll]] do { \
        uvec4 places = uvec4(findLSB(left)) | uvec4(0, 32, 64, 96); \
        uint place = min(min(places.x, places.y), min(places.z, places.w)); \
        left &= left - uvec4(equal(places, uvec4(place))); \
        ivec2 pixel = rowStart + ivec2(place, 0); \
        statement; \
    } while (left != uvec4(0u)); \
}

ivec2 tileStart, rowStart;
uvec4 winding[4]; // of each pixel of the row, modulo 16: a word for each binary digit
uvec4 capped = uvec4(0u);

// The row's pixels from a column on.
uvec4 pixelsFrom(int column) {
    ivec4 skipped = clamp(column - rowStart.x - ivec4(0, 32, 64, 96), 0, 32);
    return mix(uvec4(~0u) << (skipped & 31), uvec4(0u), equal(skipped, ivec4(32)));
}

float divisorOf(vec3 point) { return view.orthographic != 0u ? 1.0 : point.z; }

// How far a point is past the planes through a pixel's column and row, times these planes' lengths.
vec2 past(vec2 slope, vec3 point) {
    precise vec2 offsets = point.xy - slope * divisorOf(point);
    return offsets;
}

vec2 slopeAt(ivec2 pixel) { return (vec2(pixel) + 0.5 - view.center) / view.focal; }

// Whether it may hold a piece of a loop that crosses the tile's rows, in the tile or left of it.
bool matters(vec4 plane, vec4 sphere) {
    vec2 low = slopeAt(tileStart), high = slopeAt(tileStart + ivec2(CAP_TILE_WIDTH, SUBGROUP_SIZE) - 1);
    vec4 lengths = view.orthographic != 0u ? vec4(1.0) : sqrt(1.0 + vec4(low * low, high * high));
    vec4 sides = vec4(past(low, sphere.xyz), past(high, sphere.xyz)) / lengths;
    bool missesRows = min(sides.y, sides.w) > sphere.w || max(sides.y, sides.w) < -sphere.w;
    bool isRight = sides.z > sphere.w && (view.orthographic != 0u || sphere.z > sphere.w);
    return isCutBy(plane, sphere) && !missesRows && !isRight;
}

// A piece of a loop that crosses the row adds 1 to the pixels on its right, or takes 1 from them.
void wind(vec3 from, vec3 to) {
    vec2 slope = slopeAt(rowStart);
    float start = past(slope, from).y, end = past(slope, to).y;
    if ((start > 0.0) == (end > 0.0)) return;
    vec3 crossing = mix(from, to, start / (start - end));
    float divisor = divisorOf(crossing), size = max(abs(divisor), 1e-30);
    float column = crossing.x / (divisor < 0.0 ? -size : size) * view.focal.x + view.center.x;
    // Behind the camera, left and right change places.
    uvec4 carry = pixelsFrom(int(ceil(clamp(column, -1.0, 1e6) - 0.5))) ^ uvec4(divisor < 0.0 ? ~0u : 0u);
    uvec4 borrows = uvec4(start > 0.0 ? ~0u : 0u);
    [[unroll]] for (uint digit = 0u; digit < 4u; digit++) {
        uvec4 before = winding[digit];
        winding[digit] ^= carry;
        carry &= before ^ borrows;
    }
}

bool closesWithin(Role role, uint instance, uint planeIndex) {
    uint name = nameOfCut(instance, planeIndex, role.part), place = placeOfCut(instance, planeIndex, role.part), probe = 0u;
    OpenCut found;
    do found = openCuts.at[place + probe & openCutMask];
    while (found.name != name && found.name != 0u && ++probe < MOST_PROBES);
    float area = fromSum(found.area);
    return found.name == name && found.looseEnds == 0u && (role.largestCut == ANY_CUT || area > 0.0 && area <= role.largestCut);
}

void windMeshlet(Pose pose, uint instance, uint planeIndex, uint geometry, uint meshlet) {
    uint start = 0u, count = trianglesIn(geometry, meshlet);
    [[dont_unroll]] do {
        uint triangle = min(start + LANE, count - 1u);
        Segment segment = segmentOf(pose, view.clipPlanes[planeIndex], cornersOf(geometry, meshlet, triangle));
        Role role = roleOf(geometry, meshlet, triangle);
        bool counts = start + LANE < count && exists(segment) && role.part != ENCLOSES_NOTHING;
        if (counts && role.part >= FIRST_OPEN_PART) counts = closesWithin(role, instance, planeIndex);
        vec3 from = role.part == FACES_IN ? segment.to : segment.from, to = role.part == FACES_IN ? segment.from : segment.to;
        uint64_t lanes = packUint2x32(subgroupBallot(counts).xy);
        if (lanes != 0ul) [[dont_unroll]] do wind(subgroupShuffle(from, lowestBit(lanes)), subgroupShuffle(to, lowestBit(lanes)));
        while ((lanes &= lanes - 1ul) != 0ul);
    } while ((start += SUBGROUP_SIZE) < count);
}

void windBundle(Pose pose, uint instance, uint planeIndex, uint geometry, uint first) {
    MeshletPtr meshlets = view.scene.geometries.at[geometry].meshlets;
    FOR_THOSE(meshlet, meshletsInBundle(geometry, first),
        matters(view.clipPlanes[planeIndex], sphereInView(pose, meshlets.at[first + meshlet].sphere)),
        windMeshlet(pose, instance, planeIndex, geometry, first + meshlet));
}

// The depth at which a pixel's ray meets a plane, and how fast it then moves to the kept side.
vec2 meet(vec4 plane, ivec2 pixel) {
    vec3 start = unproject(vec2(pixel) + 0.5, 0.0), direction = unproject(vec2(pixel) + 0.5, 1.0) - start;
    float rate = dot(plane.xyz, direction);
    return vec2(-dot(plane, vec4(start, 1.0)) / rate, rate);
}

// Until the tile is finished, a key has its instance's size in place of a depth.
void offer(ivec2 pixel, uint planeIndex, uint64_t key) {
    vec2 met = meet(view.clipPlanes[planeIndex], pixel);
    bool isKept = met.y > 0.0 && met.x >= view.near && met.x <= view.far;
    vec4 point = vec4(unproject(vec2(pixel) + 0.5, met.x), 1.0);
    uint i = 0u;
    do isKept = isKept && (i == planeIndex || dot(view.clipPlanes[i], point) >= 0.0);
    while (++i < view.clipCount);
    if (isKept) view.keys.at[pixelIndex(pixel)] = min(view.keys.at[pixelIndex(pixel)], key);
}

void capInstance(Cut cut) {
    Pose pose = poseOf(cut.instance);
    uint geometry = view.scene.instances.at[cut.instance].geometry, planes = cut.planes;
    BundlePtr bundles = view.scene.geometries.at[geometry].bundles;
    uint size = floatBitsToUint(pose.scale * view.scene.geometries.at[geometry].sphere.w);
    [[dont_unroll]] do {
        uint planeIndex = findLSB(planes);
        vec4 plane = view.clipPlanes[planeIndex];
        [[unroll]] for (uint digit = 0u; digit < 4u; digit++) winding[digit] = uvec4(0u);
        FOR_THOSE(bundle, bundlesIn(geometry), matters(plane, sphereInView(pose, bundles.at[bundle].sphere)),
            windBundle(pose, cut.instance, planeIndex, geometry, bundle * BUNDLE_MESHLETS));
        uvec4 inside = winding[0];
        if (enclosures.at[geometry].kind != UNORIENTED) inside |= winding[1] | winding[2] | winding[3];
        inside &= ~pixelsFrom(rowStart.y < view.size.y ? view.size.x : 0);
        uint64_t key = packUint2x32(uvec2(0u, size)) & ~view.scene.idMask | capId(cut.instance, planeIndex);
        FOR_PIXELS(pixel, inside, offer(pixel, planeIndex, key));
        capped |= inside;
    } while ((planes &= planes - 1u) != 0u);
}

// Nothing is nearer than a cap, so a translucent one is the first layer.
void finish(ivec2 pixel) {
    uint index = pixelIndex(pixel);
    uint64_t key = view.keys.at[index];
    if (key == EMPTY_KEY) return;
    uint code = depthCode(screenDepth(meet(view.clipPlanes[capPlane(key)], pixel).x));
    key = packUint2x32(uvec2(0u, code)) & ~view.scene.idMask | key & view.scene.idMask | capBit();
    bool isLayer = false;
    if (draw.layerCount > 0u) {
        Instance instance = view.scene.instances.at[bundleOwner(uint((key & view.scene.idMask) >> BUNDLE_SHIFT))];
        uint slot = instance.firstSlot + materialSlot(view.scene.geometries.at[instance.geometry].meshlets.at[0].counts);
        isLayer = has(view.scene.slots.at[slot].flags | draw.extraSlotFlags, LETS_LIGHT_THROUGH);
    }
    view.keys.at[index] = isLayer ? EMPTY_KEY : key;
    if (isLayer) draw.layers.at[index] = key;
}

bool touchesTile(ivec4 box) {
    return all(greaterThanEqual(box.zw, tileStart)) && all(lessThan(box.xy, tileStart + ivec2(CAP_TILE_WIDTH, SUBGROUP_SIZE)));
}

void main() {
    if (cutCount.at[0] == 0u) return;
    tileStart = ivec2(gl_WorkGroupID.xy * uvec2(CAP_TILE_WIDTH, SUBGROUP_SIZE));
    rowStart = tileStart + ivec2(0, LANE);
    FOR_THOSE(cut, cutCount.at[0], touchesTile(cuts.at[cut].box), capInstance(cuts.at[cut]));
    FOR_PIXELS(pixel, capped, finish(pixel));
}
