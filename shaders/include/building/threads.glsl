// Building runs a thread for each thing of a list, and none waits for another. That suits a CPU too.
#ifndef BUILDING_THREADS_GLSL
#define BUILDING_THREADS_GLSL
#include "common.glsl"

const uint BUILDING_GROUP = 64;
layout(local_size_x = BUILDING_GROUP) in;

#endif
