// Extensions and pointer types. Every shader includes this first.
#ifndef COMMON_GLSL
#define COMMON_GLSL

#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_control_flow_attributes : require

// A device address of an array: pointer.at[index]. Python takes any type named ...Ptr as a uint64.
#define DECLARE_POINTER(Name, Type, alignment, access) \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) access Name##Element { Type value; }; \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) access Name { Type at[]; }
#define POINTER(Name, Type, alignment) DECLARE_POINTER(Name, Type, alignment, buffer)
#define READ_POINTER(Name, Type, alignment) DECLARE_POINTER(Name, Type, alignment, readonly buffer)

// As pointer.at[index], from one 64-bit address. Only then does NVIDIA's compiler merge the loads.
#define ELEMENT(Name, pointer, index) Name##Element(pointer)[index].value

POINTER(UintPtr, uint, 4);
POINTER(FloatPtr, float, 4);
POINTER(Vec4Ptr, vec4, 16);
POINTER(KeyPtr, uint64_t, 8);
READ_POINTER(WordPtr, uint, 4);
READ_POINTER(Vec3Ptr, vec3, 4);

// Lavapipe runs the body of a for or while loop once more with every lane off, and still makes the
// loads whose address is the same in all lanes. A loop that would follow a stale pointer then, or
// that is hot, is written as do-while: the test comes last, and nothing runs after it.

// Raises `low` to the last index up to `high` whose key is at most `wanted`. The keys ascend, and
// `key` is an expression in `middle`.
#define FIND_LAST(low, high, key, wanted) \
    if (low < high) do { \
        uint middle = (low + high + 1u) >> 1; \
        if ((key) <= (wanted)) low = middle; \
        else high = middle - 1u; \
    } while (low < high)

// A dispatch over a list is folded into rows, since a device may allow only 65,535 workgroups along an
// axis. Its last row may run past the list's end.
#define GROUP_INDEX (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)
#define THREAD_INDEX (GROUP_INDEX * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

// The arguments of such a dispatch, where a shader writes them. Short rows waste few workgroups.
const uint GROUPS_A_ROW = 256;
uvec3 inRows(uint groups) { return uvec3(min(groups, GROUPS_A_ROW), (groups + GROUPS_A_ROW - 1u) / GROUPS_A_ROW, 1u); }

const uint NONE = 0xFFFFFFFFu;
const float PI = 3.14159265358979;

// A macro, so that a test of a specialization constant is a constant too: see vulkan/pruning.py.
#define has(flags, any) (((flags) & (any)) != 0u)

#endif
