#version 460
#extension GL_KHR_shader_subgroup_shuffle : require
// A workgroup a meshlet that is not opened: sorts its primitives into a k-d tree, and lists runs of them as twigs.
#include "tracing/listing.glsl"

layout(constant_id = 0) const uint SUBGROUP_SIZE = 32;
layout(local_size_x = MAX_TRIANGLES) in;

// By the primitives' numbers
shared Box boxes[MAX_TRIANGLES];
shared vec3 centres[MAX_TRIANGLES];
shared uint words[MAX_TRIANGLES];
// By their places
shared uint numbers[MAX_TRIANGLES];
shared uint keys[MAX_TRIANGLES];
shared uint firstItem, firstWord;

// The axis along which a run's centres spread most, by a sample for each of `lanes`.
uint widestAxis(uint first, uint count, uint lanes) {
    vec3 low = centres[numbers[first + (2u * (gl_SubgroupInvocationID & lanes - 1u) + 1u) * count / (2u * lanes)]], high = low;
    [[unroll]] for (uint apart = 1u; apart < SUBGROUP_SIZE; apart *= 2u) {
        low = min(low, subgroupShuffleXor(low, apart & lanes - 1u));
        high = max(high, subgroupShuffleXor(high, apart & lanes - 1u));
    }
    vec3 size = high - low;
    return size.x >= max(size.y, size.z) ? 0u : size.y >= size.z ? 1u : 2u;
}

// Sorts runs of `size` places, each along its own axis. Lanes trade keys, since lavapipe reads shared memory slowly.
void sortRuns(uint place, uint size, uint count) {
    uint first = place & ~(size - 1u), lanes = min(size, SUBGROUP_SIZE), number = numbers[place];
    uint axis = widestAxis(first, min(count - min(first, count), size), lanes);
    uint key = (place < count ? orderedWord(centres[number][axis] - centres[numbers[first]][axis]) : NONE) & ~127u | place;
    keys[place] = key;
    barrier();
    uint rank = 0u, compared = 0u;
    do {
        uint other = keys[place ^ compared];
        [[unroll]] for (uint apart = 0u; apart < SUBGROUP_SIZE; apart++) {
            uint theirs = subgroupShuffleXor(other, apart);
            rank += uint(theirs < key) & uint(apart < lanes);
        }
    } while ((compared += lanes) < size);
    numbers[first + rank] = number;
    barrier();
}

void main() {
    if (GROUP_INDEX >= meshletCount) return;
    ListedMeshlet listed = listedMeshlet(GROUP_INDEX);
    if (listed.isOpened) return;
    uint count = triangleCount(listed.meshlet.counts), own = gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID;
    if (own == 0u) {
        firstItem = atomicAdd(itemCounts.at[0].items, twigCount(listed));
        firstWord = atomicAdd(itemCounts.at[0].words, wordCount(listed));
    }
    Box box = NO_BOX;
    if (own < count) {
        uint word = words[own] = wordOf(listed.source, listed.meshlet, own);
        box = boundPrimitive(listed.source, listed.meshlet.topology, word);
    }
    boxes[own] = box;
    centres[own] = centreOf(box); // the halves of a quad tend to share this, and so a slot
    numbers[own] = own;
    barrier();
    uint size = 2u << findMSB(max(count, 3u) - 1u), twigSize = 8u * slotSize(listed.source);
    if (!hasRuns(listed.source)) do sortRuns(own, size, count);
    while ((size >>= 1) > (isAnalytic(listed.source.kind) ? twigSize : 2u));
    if (own < wordCount(listed)) leaves.at[firstWord + own] = words[numbers[own]];
    if (own >= twigCount(listed)) return;

    uint first = own * twigSize, next = 0u;
    box = NO_BOX;
    do box = joined(box, boxes[numbers[first + next]]);
    while (++next < twigSize);
    addItem(items, firstItem + own, listed.tree, Cluster(box, uvec2(listed.index * MAX_TRIANGLES + first, firstWord + first | TWIG_ITEM)));
}
