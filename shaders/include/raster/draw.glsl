// The work lists and options that the culling and raster passes share.
#ifndef DRAW_GLSL
#define DRAW_GLSL
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#include "spills.glsl"
#include "view.glsl"

layout(constant_id = 0) const uint SUBGROUP_SIZE = 32;

// What became of an instance, a meshlet or a triangle
const uint DRAWN = 0;
const uint FRUSTUM = 1;
const uint BACKFACE = 2;
const uint CONTRIBUTION = 3;
const uint OCCLUDED = 4;
const uint FATES = 5;
const uint PRIMITIVE_TALLIES = 20; // PRIMITIVE_COUNTERS * FATES

// Options of a phase
const uint EARLY = 1;            // draws only what is marked; other phases draw the rest
const uint MARKS_SEEN = 2;       // marked means in the visibility table
const uint MARKS_NEAR = 4;       // marked means nearer than guessDepth
const uint TESTS_DEPTH = 8;      // against the depth pyramid
const uint TRUSTS_MARKS = 16;    // opaque things that are not marked are occluded
const uint ONLY_TRANSLUCENT = 32;
const uint ONLY_PLACES = 64;     // fills the placements, and culls nothing
const uint LISTS_ONCE = 128;     // the early phase lists every instance in view, for both phases
const uint FORGETS_MARKS = 256;  // empties the visibility table once the frame is drawn

// An item's flags are its slot's, and this
const uint MIRRORED = 8;

const uint PHASES = 2;
const uint LIST_KINDS = 4;       // twice RASTERIZERS: see listKind
const uint PYRAMID_LEVELS = 6;
const uint COUNTER_STRIPES = 16; // copies of the counters, so that atomics seldom meet
const uint MARK_COLUMNS = 128;   // of keys that a workgroup of mark.comp reads, one a thread
const uint MARK_ROWS = 8;
const uint TASK_TRIANGLES = 512; // for one task workgroup

// An instance as this view sees it.
struct Placement {
    mat3x4 toView;
    Vec3Ptr positions;
    WordPtr topology;
    uint firstBundle;
    uint flags;  // MIRRORED | its geometry's kind << 16
    float scale; // the most that a length grows
    float slack; // the most that rounding moves a transformed point
};

uint placedKind(Placement placement) { return HAS_ANALYTIC ? placement.flags >> 16 : TRIANGLES; }

// Each rasterizer has a list for plain materials, and one for those whose alpha varies.
uint listKind(uint kind, bool alphaVaries) { return rasterizerOf(kind) + uint(alphaVaries) * rasterizersInUse(); }

// An instance that passed, with the bundles that its meshlets may come from.
struct ListedInstance {
    uint instance;
    uint before; // bundles in the candidates before it
    uint first;  // its first meshlet in range
    uint end;    // one past its last, with these flags
};
const uint IS_MARKED = 0x40000000;
const uint HAS_LEVELS = 0x80000000;

// A meshlet to draw. The source of one of its triangles is item * MAX_TRIANGLES + triangle.
struct Item {
    uint instance;
    uint meshlet;
    uint topology;
    uint counts; // a meshlet's, with flags in place of the slot
};

// A clipped triangle, or a stroke.
struct Piece {
    mat3 shape;     // a triangle's projected corners
    uint source;
    uint firstTile; // tiles in the pieces before it
};

struct Phase {
    uint64_t candidates; // their count << 32 | their bundles
};

// The lists of one slice of a phase, for one listKind. Counts run on past capacity, which
// tells the host how much room to find. Each uvec is the arguments of an indirect command.
struct Lists {
    uint64_t tilePieces; // their count << 32 | their tiles
    uint64_t fill;       // pixels in the boxes of deferred triangles
    uint items;
    uint toSetup;
    uint toMeshShader;
    uint hardwarePieces;
    uvec3 rasterGroups;
    uvec3 setupGroups;
    uvec3 taskGroups;
    uvec3 tileGroups;
    uvec4 pieceDraw;
};

struct Counters {
    uint64_t instances[FATES];
    uint64_t meshlets[FATES];
    uint64_t software;
    uint64_t hardware;
    uint64_t primitives[PRIMITIVE_TALLIES]; // by counterOf, and then by fate
};

// The most that any one list was asked to hold.
struct Demands {
    uint64_t fill;
    uint items;
    uint deferred;
    uint pieces;
    uint toSetup;
    uint toHardware; // not zero if any triangle went there
    uint bundles;    // in a phase
};

struct Report {
    Counters counters;
    Demands demands;
};

POINTER(PlacementPtr, Placement, 16);
POINTER(CandidatePtr, ListedInstance, 16);
POINTER(ItemPtr, Item, 16);
POINTER(PiecePtr, Piece, 4);
POINTER(PhasePtr, Phase, 8);
POINTER(ListsPtr, Lists, 8);
POINTER(CountersPtr, Counters, 8);
POINTER(ReportPtr, Report, 8);

struct Draw {
    PlacementPtr placements;
    CandidatePtr candidates;
    ItemPtr items;       // itemCapacity for each listKind
    UintPtr deferred;    // sources of large triangles, for set-up and then for mesh shaders: deferredCapacity each
    PiecePtr pieces;     // for tiles, then for hardware: pieceCapacity each
    CountersPtr counters; // COUNTER_STRIPES of them
    ReportPtr report;     // in the host's memory
    UintPtr seenMeshlets; // a word a bundle, hashed
    UintPtr seenInstances;
    UintPtr pyramid;
    KeyPtr layers;       // the k+-buffer: layerCount planes of one key a pixel. In a peel, the pixels' lists.
    KeyPtr floors;       // in a peel, the last key that each pixel has used
    Spills spills;
    UintPtr holes;       // a bit for each pixel, set if it has had a fragment with no alpha
    UintPtr overdraw;
    KeyPtr ownerCosts;   // triangles drawn for each object, or null
    UintPtr splatMarks;  // a word for each bundle of splats, with a bit for each meshlet to draw
    UintPtr splatMarkCounts; // the bits in each of those words
    WordPtr firstSplatMarks; // each instance's first word
    WordPtr only;        // for each object, whether to draw it; null draws all
    uint64_t fillLimit;
    uint itemCapacity;
    uint deferredCapacity;
    uint pieceCapacity;
    uint maxGroups;      // for a dispatch that loops over a list
    uint seenMask;
    uint objectFlags;    // draws the objects that have any of them
    uint extraSlotFlags;
    uint culls;
    uint layerCount;
    uint softwareLimit;  // the most samples in the box of a triangle that compute draws
    uint clipsInSoftware;
    uint usesMeshShader;
    ivec2 rows;          // the first that is drawn, and the end
    float minSize;
    float lodScale;      // pixels a unit at distance 1, over the allowed error; 0 is full detail
    float splatMargin;   // pixels by which a splat may reach past its sphere
    float guessDepth;
    float depthScale;    // turns 1 / z, or z - near if orthographic, into screenDepth
    vec2 depthRange;     // of screenDepth, between near and far
};

layout(set = 0, binding = 1, scalar) uniform DrawBlock { Draw draw; };

// Snapping lets a triangle cover a sample just outside it, where its plane may be nearer than any
// corner. This is how much nearer a fragment may be, as a share of its depth, or as a length in an
// orthographic view: a sixteenth of a pixel's width.
float depthSlack() {
    precise float slack = 0.0625 / abs(view.focal.x);
    return slack;
}

uint seenWord(uint bundle) {
    return (view.scene.bundleCount > draw.seenMask ? (bundle * 0x9E3779B1u) >> 7 : bundle) & draw.seenMask;
}

#endif
