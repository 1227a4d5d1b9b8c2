// The layout of compiled materials. Python reads these structs and constants too.
#ifndef BYTECODE_GLSL
#define BYTECODE_GLSL
#include "closure.glsl"
#include "common.glsl"

// Arithmetic: three independent lanes of operands a, b, c and d
const uint OP_MULTIPLY_ADD = 0;
const uint OP_MIX = 1;
const uint OP_CLAMP = 2;
const uint OP_IF_LESS = 3; // a < b ? c : d
const uint OP_DIVIDE = 4;
const uint OP_FLOOR = 5;
const uint OP_SQRT = 6;
// FEATURE_FUNCTIONS
const uint OP_POWER = 7;
const uint OP_LOG = 8;
const uint OP_EXP = 9;
const uint OP_SIN = 10;
const uint OP_COS = 11;
const uint OP_ATAN2 = 12;
const uint OP_LOOKUP = 13; // entry a of the table that starts b floats into the material's data

// The rest give up to four vectors: see interpreter.glsl and inputs.glsl
const uint OP_GABOR = 14;
const uint OP_ATTRIBUTE = 15;
const uint OP_HASH = 16;
const uint OP_IMAGE = 17;
const uint OP_NORMAL_MAP = 18;
const uint OP_NOISE = 19;
const uint OP_VORONOI = 20;
// FEATURE_RAY: the only inputs that a world has
const uint OP_DIRECTIONS = 21;
const uint OP_CAMERA = 22;
const uint OP_WINDOW = 23;
const uint OP_PATH = 24;
// FEATURE_OBJECT
const uint OP_POSITION = 25;
const uint OP_OBJECT_POSITION = 26;
const uint OP_WEIGHTS = 27;
const uint OP_TRANSFORM = 28;
const uint OP_OBJECT = 29;
const uint OP_TEXTURE_SPACE = 30;
const uint OP_INSTANCE_ATTRIBUTE = 31;
// FEATURE_GIVEN, in place of FEATURE_OBJECT
const uint OP_GIVEN = 40;
// FEATURE_GRID, which only media have
const uint OP_GRID = 41;

// Parts of the interpreter, which is built without those that the scene does not use
const uint FEATURE_PROGRAM = 1;
const uint FEATURE_FUNCTIONS = 2;
const uint FEATURE_RAY = 4;
const uint FEATURE_NORMAL_MAP = 8;
const uint FEATURE_NOISE = 16;
const uint FEATURE_VORONOI = 32;
const uint FEATURE_IMAGE = 64;
const uint FEATURE_ATTRIBUTE = 128;
const uint FEATURE_OBJECT = 256;
const uint FEATURE_GIVEN = 512;
const uint FEATURE_GABOR = 1024;
const uint FEATURE_GRID = 2048;

// Parts of a Closure, which are zero at compile time where the scene does not use them
const uint LOBE_EMISSION = 1;
const uint LOBE_TRANSPARENT = 2;
const uint LOBE_DIFFUSE = 4;
const uint LOBE_SPECULAR = 8;
const uint LOBE_METAL = 16;
const uint LOBE_GLOSSY = 32;
const uint LOBE_GLASS = 64;
const uint LOBE_COAT = 128;
const uint LOBE_SHEEN = 256;
const uint LOBE_HOLDOUT = 512;
const uint LOBE_NORMAL = 1024; // the normal is not the mesh's
const uint LOBE_TRANSLUCENT = 2048;
const uint LOBE_ROUGH_DIFFUSE = 4096;
const uint LOBE_ANISOTROPY = 8192;
const uint LOBE_UNEVEN_LIGHT = 16384; // nodes vary its emission, which is bright enough for the light tree
const uint LOBE_SUBSURFACE = 32768;
const uint LOBE_HAIR = 65536;
const uint LOBE_FACETED_HAIR = 131072;
const uint LOBE_FILM = 262144;
const uint LOBE_BEVEL = 524288; // it has a Bevel node

// An operand is a float. Those with these bits or higher, next to -FLT_MAX, name a register.
const uint FIRST_REGISTER = 0xFF7FFF00u;
const uint MAX_REGISTERS = 255;

struct Instruction {
    uint op;
    uint immediate;
    uint targets[4]; // three register bytes for each result; MAX_REGISTERS drops a lane
    vec3 operands[4];
};

// A run of the material's instructions
struct Slice {
    uint first;
    uint end;
};

// An opacity that one image gives at a UV map, as on leaves and fences. It stands in for the alpha slices, so
// that kernels which ask only such materials hold no interpreter. What it does not stop passes, for every ray.
struct Cutout {
    uint texture;    // a word offset from the start of the table, or 0 if the material is no cut-out
    uint uvName;
    vec3 toImage[2]; // each coordinate, from (u, v, 1)
    vec4 weights;    // of the texel's channels in a sum
    float bias;      // which is added to that
    vec2 ends;       // the sum is clamped between these
    uint isStep;     // or gives the first if it is negative, and else the second
};

struct MaterialRecord {
    Closure closure; // operands, read once `surface` has run
    uint lobes;
    Slice surface;
    Slice alpha[2];   // for the camera, and for shadows
    float opacity;     // an operand, read once `alpha` has run
    vec3 shadowFilter; // likewise, for shadows: the colour that passes straight through
    float clearness;   // and the share of other rays that does, in every colour
    uint alphaFeatures;
    Cutout cutout;
    uint passIndex;
    float occlusionDistance; // of its Ambient Occlusion nodes; 0 if it has none
    float bevelRadius;       // likewise
    // Its AOV outputs, as words of its data. Each is four floats: a name's number, and three operands
    // that are read once `surface` has run.
    Slice aovs;
    uint code; // word offsets from the start of the table
    uint data;
};

const uint TEXTURE_SRGB = 1;
const uint TEXTURE_UNPREMULTIPLY = 2;
const uint TEXTURE_CUBIC = 4;
const uint TEXTURE_EXACT = 8; // filtered in full precision, for Bump's small differences
const uint TEXTURE_TILED = 16;

// A tiled texture's slot is a count. That many follow it, one for each UDIM number from 1001.
struct Texture {
    uint slot; // in the bindless set; NONE for a missing tile
    uint flags;
    vec2 size;
    uvec2 demand; // the address of DEMAND_BINS counters while textures are surveyed, else 0
};
const uint DEMAND_BINS = 32;

// The table starts with this. Records follow: the world's, the materials', the lamps', then the media's.
struct MaterialHeader {
    Vec4Ptr instanceAttributes; // a column of instanceCount values for each
};

READ_POINTER(InstructionPtr, Instruction, 4);
READ_POINTER(MaterialRecordPtr, MaterialRecord, 4);
READ_POINTER(TexturePtr, Texture, 4);
READ_POINTER(MaterialHeaderPtr, MaterialHeader, 8);
const uint MATERIAL_HEADER_BYTES = 8;
const uint MATERIAL_RECORD_BYTES = 624; // records are padded to this

#endif
