#version 460
// Lists the marked meshlets in the order of their IDs, so that splats at one depth keep their order.
#include "splats/splatting.glsl"

layout(local_size_x = SPLAT_GROUP) in;

void main() {
    uint item = THREAD_INDEX, total = splatting.firstItems.at[splatting.markWords];
    bool fits = total <= splatting.itemCapacity;
    if (item == 0u) splatting.counts.at[0] = SplatCounts(fits ? total : 0u, 0u, 0u, 0u, uint(!fits), 0u, 0ul);
    if (!fits || item >= total) return;
    uint word = 0u, high = splatting.markWords - 1u;
    FIND_LAST(word, high, splatting.firstItems.at[middle], item);
    uint marks = splatting.marks.at[word];
    for (uint before = splatting.firstItems.at[word]; before < item; before++) marks &= marks - 1u;
    uint instance = 0u;
    high = view.scene.instanceCount - 1u;
    FIND_LAST(instance, high, splatting.firstMarks.at[middle], word);

    uint meshlet = (word - splatting.firstMarks.at[instance]) * BUNDLE_MESHLETS + findLSB(marks);
    uint geometry = view.scene.instances.at[instance].geometry;
    MeshletPtr meshlets = view.scene.geometries.at[geometry].meshlets;
    WordPtr topology = view.scene.geometries.at[geometry].topology;
    WordPairPtr pairs = splatPairs(topology, meshlets.at[meshlet].topology);
    uint64_t firstId = (uint64_t(view.scene.firstBundles.at[instance]) << BUNDLE_SHIFT) + meshlet * MAX_TRIANGLES;
    splatting.items.at[item] = SplatItem(pairs, firstId, uvec4(0u), instance, triangleCount(meshlets.at[meshlet].counts));
}
