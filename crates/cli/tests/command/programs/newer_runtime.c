/* Functions that the runtime has had since CUDA 13.1, and for which the driver of 13.0 has no twin. */

#include <stdio.h>

#define CALL(function, ...) \
    do { \
        int function(), status = function(__VA_ARGS__); \
        if (status) \
            return printf(#function ": %d\n", status), 1; \
    } while (0)

/* A cudaDevResource of multiprocessors. */
struct resource {
    int type, padding[23];
    unsigned count, rest[9];
    void *next;
};

static int graphs(void)
{
    void *graph, *nodes[2], *executable, *owner;
    unsigned graph_id, executable_id, node_id;
    unsigned long long tools_id;
    struct { int type, reserved[3]; void *function, *data; char rest[224]; } given = {3, {0}, puts, "data"}, found;
    CALL(cudaGraphCreate, &graph, 0);
    CALL(cudaGraphAddEmptyNode, &nodes[0], graph, NULL, 0l);
    CALL(cudaGraphAddNode, &nodes[1], graph, nodes, NULL, 1l, &given);
    CALL(cudaGraphNodeGetParams, nodes[1], &found);
    CALL(cudaGraphInstantiateWithFlags, &executable, graph, 0l);
    CALL(cudaGraphGetId, graph, &graph_id);
    CALL(cudaGraphExecGetId, executable, &executable_id);
    CALL(cudaGraphNodeGetContainingGraph, nodes[1], &owner);
    CALL(cudaGraphNodeGetLocalId, nodes[1], &node_id);
    CALL(cudaGraphNodeGetToolsId, nodes[1], &tools_id);
    int agree = owner == graph && executable_id != graph_id && tools_id >> 32 == graph_id;
    return printf("node %u of type %d with %s, %s\n", node_id, found.type, (char *)found.data, agree ? "agreed" : "not"), 0;
}

static int contexts(void)
{
    struct resource all, part, found;
    void *description, *context, *stream;
    unsigned groups = 1;
    CALL(cudaDeviceGetDevResource, 0, &all, 1);
    CALL(cudaDevSmResourceSplitByCount, &part, &groups, &all, NULL, 0, 16);
    CALL(cudaDevResourceGenerateDesc, &description, &part, 1);
    CALL(cudaGreenCtxCreate, &context, description, 0, 0);
    CALL(cudaExecutionCtxStreamCreate, &stream, context, 0, 0);
    CALL(cudaStreamGetDevResource, stream, &found, 1);
    CALL(cudaExecutionCtxSynchronize, context);
    CALL(cudaStreamDestroy, stream);
    CALL(cudaExecutionCtxDestroy, context);
    return printf("%u of %u multiprocessors\n", found.count, all.count), 0;
}

int main(void)
{
    return graphs() || contexts();
}
