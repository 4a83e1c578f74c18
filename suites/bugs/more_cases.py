#!/usr/bin/env python3
"""Further cases for every kind of finding, in the form of cases.py: `score.py CARDLESS --cases more_cases.py`."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent))
from cases import BYTES, CASES, COPY, IN_SOURCE, build, case, go, kernel, run, zeros
from driver import Resource, Sampler, alloc, call, compile_cuda, load, make
from probes import graphs, texref

CASES.clear()
IN_SOURCE.clear()


def program(name, kind, top, body, *flags, grid=1, block=64, b=zeros):
    """A kernel with declarations before it, or other compiler flags, or another second argument."""
    source = f'{top}\nextern "C" __global__ void probe(int* a, int* b) {{ int t = threadIdx.x;\n{body}\n}}'
    CASES[name] = kind, lambda: go(load(compile_cuda(source, *flags))[1], grid, block, zeros(), b()), False


def unwritten():
    return alloc(BYTES)


# Bounds and alignment.
kernel("one_byte_past_the_end", "out-of-bounds", "((char*)a)[937 + t] = t;")
kernel("null_pointer", "out-of-bounds", "((int**)b)[0][t] = t;")
kernel("atomic_past_the_end", "out-of-bounds", "atomicAdd(a + 187 + t, 1);")
kernel("wild_index_in_a_big_grid", "out-of-bounds", "a[(blockIdx.x + 1) * 100000 + t] = t;", grid=500)
kernel("no_dynamic_shared", "out-of-bounds", "extern __shared__ int s[]; s[t] = t; __syncthreads(); a[t] = s[63 - t];")
kernel(
    "into_the_next_shared_array",
    "out-of-bounds",
    "__shared__ int r[64], s[64]; r[t] = s[t] = t; __syncthreads(); a[t] = r[t + 1] + s[63 - t];",
)
kernel("past_a_malloc", "out-of-bounds", "volatile int* p = (int*)malloc(16); p[b[t] + 4] = t; free((void*)p);")
kernel("misaligned_word", "misaligned", "*(int*)((char*)a + 4 * t + 2 + b[t]) = t;")
kernel("misaligned_vector", "misaligned", "int4 v = *(int4*)(b + t); a[t] = v.x + v.y + v.z + v.w;")
program("past_a_constant", "out-of-bounds", "__constant__ int c[63], d[64];", "a[t] = c[t] + d[t];")
program("past_a_device_variable", "out-of-bounds", "__device__ int c[63], d[64];", "c[t] = 1; d[t] = 1;")
program(
    "past_the_callers_frame",
    "out-of-bounds",
    "__device__ __noinline__ void fill(int* p, int n) { for (int k = 0; k <= n; k++) p[k] = k; }",
    "int own[8]; fill(own, b[t] + 8); a[t] = own[t % 8];",
)
kernel("fine_last_byte", None, "((char*)a)[936 + t] = t;")
kernel("fine_heap", None, "volatile int* p = (int*)malloc(16); p[3] = t; a[t] = p[3]; free((void*)p);", grid=1)

# Memory that was freed.
kernel("freed_on_the_heap", "use-after-free", "volatile int* p = (int*)malloc(16); *p = t; free((void*)p); a[t] = *p;")
kernel("freed_twice_on_the_heap", "use-after-free", "void* volatile p = malloc(16); free(p); free(p);")


@case("use-after-free")
def freed_to_a_pool():
    source = make("cuMemAllocAsync", BYTES, 0)
    call("cuMemsetD8Async", source, 0, BYTES, 0)
    call("cuMemFreeAsync", source, 0)
    go(build(COPY), 1, 64, zeros(), source)


@case("use-after-free")
def freed_by_a_graph():
    graph = graphs.new_graph()
    node, address = graphs.add_alloc(graph)
    graphs.add_free(graph, address, node)
    graphs.run(graphs.instantiate(graph))
    go(build("a[t] = t;"), 1, 16, address, 0)


@case("use-after-free")
def texture_over_freed_pool_memory():
    (tex, fetch), source = texref.reference(), make("cuMemAllocAsync", BYTES, 0)
    call("cuTexRefSetAddress_v2", None, tex, source, BYTES)
    call("cuMemFreeAsync", source, 0)
    go(fetch, 1, 4, zeros())


# Memory that nothing wrote.
program("unwritten_histogram", "uninitialised", "", "atomicAdd(b + t % 8, 1);", b=unwritten)
program("unwritten_condition", "uninitialised", "", "if (b[t] == 0) a[t] = 1;", b=unwritten)
program(
    "unwritten_in_a_debug_build",
    "uninitialised",
    "",
    "int v[2] = {b[t], 1}; a[t] = min(v[0], v[1]);",
    "-G",
    b=unwritten,
)
program(
    "unwritten_by_way_of_shared",
    "uninitialised",
    "",
    "__shared__ int s[64]; s[t] = b[t]; __syncthreads(); a[t] = __shfl_xor_sync(~0u, s[63 - t], 1);",
    b=unwritten,
)
kernel("unwritten_heap", "uninitialised", "volatile int* p = (int*)malloc(16); a[t] = p[1]; free((void*)p);")
kernel(
    "unwritten_shared_bins",
    "uninitialised",
    "__shared__ int s[64]; atomicAdd(s + b[t], 1); __syncthreads(); if (!t) a[0] = s[0];",
)
kernel(
    "one_byte_of_a_word", "uninitialised", "__shared__ volatile int s[64]; ((volatile char*)s)[4 * t] = 1; a[t] = s[t];"
)
kernel(
    "unwritten_partial_sums",
    "uninitialised",
    "__shared__ int s[32]; if (t % 32 == 0) s[t / 32] = t; __syncthreads();"
    " int v = s[t % 32]; for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (!t) a[0] = v;",
)
kernel(
    "fine_ignored_tail",
    None,
    "__shared__ volatile int s[64]; if (t < 40) s[t] = t; __syncthreads(); int v = s[63 - t]; a[t] = t > 23 ? v : 0;",
)


def copied(written_bytes):
    first, second = alloc(BYTES), zeros()
    call("cuMemcpyHtoD_v2", first, np.zeros(BYTES, np.uint8), written_bytes)
    call("cuMemcpyDtoD_v2", second, first, BYTES)
    go(build(COPY), 1, 64, zeros(), second)


CASES["one_unwritten_byte_copied"] = "uninitialised", lambda: copied(255), False
CASES["fine_partial_copy"] = None, lambda: copied(256), False

# Races in shared memory.
FILL = "__shared__ int s[64]; s[t] = t; __syncthreads();"
kernel(
    "overwritten_while_read", "shared-race", f"{FILL} a[t] = s[63 - t]; s[t] = b[t]; __syncthreads(); b[t] = s[t ^ 1];"
)
kernel(
    "last_reader_writes",
    "shared-race",
    f"{FILL} a[t] = s[0]; __syncwarp(); if (t == 63) s[0] = 9; __syncthreads(); b[t] = s[t];",
)
kernel("syncwarp_across_warps", "shared-race", "__shared__ int s[64]; s[t] = t; __syncwarp(); a[t] = s[63 - t];")
kernel(
    "syncwarp_of_half_a_warp",
    "shared-race",
    "__shared__ int s[32]; s[t] = t; __syncwarp(t < 16 ? 0xffff : 0xffff0000); a[t] = s[31 - t];",
    block=32,
)
kernel("different_values_in_one_store", "shared-race", "__shared__ int s; s = t; __syncthreads(); a[t] = s;", block=32)
kernel("count_read_too_early", "shared-race", f"{FILL} atomicAdd(s, 1); if (t == 63) a[0] = s[0];")
kernel(
    "flag_read_too_early",
    "shared-race",
    f"{FILL} if (t < 4 && !b[t]) s[0] = 1; a[t] = s[b[t]];",
)
kernel("fine_everyone_writes_then_reads", None, "__shared__ int s[2]; s[b[t]] = b[0] + 5; a[t] = s[b[t + 1]];")
kernel("fine_neighbouring_bytes", None, "__shared__ char s[64]; s[t] = t; __syncthreads(); ((char*)a)[t] = s[63 - t];")
kernel(
    "fine_half_warps",
    None,
    "__shared__ int s[32]; s[t] = t; __syncwarp(t < 16 ? 0xffff : 0xffff0000); a[t] = s[t ^ 15];",
    block=32,
)

# Races in global memory.
HANDOVER = "if (atomicAdd(a, 1) == 3) { __threadfence(); a[1] = b[0] + b[1] + b[2] + b[3]; }"
LOCKED = "while (atomicCAS(a, 0, 1)) {} __threadfence(); a[1] += t + 1; __threadfence();"
kernel("handover_without_a_fence", "global-race", f"if (!t) {{ b[blockIdx.x] = 7; {HANDOVER} }}", grid=4)
kernel("fence_before_the_write", "global-race", f"if (!t) {{ __threadfence(); b[blockIdx.x] = 7; {HANDOVER} }}", grid=4)
kernel(
    "fence_of_block_scope", "global-race", f"if (!t) {{ b[blockIdx.x] = 7; __threadfence_block(); {HANDOVER} }}", grid=4
)
kernel("atomic_of_block_scope", "global-race", "atomicAdd_block(a, 1);", grid=2)
kernel(
    "barrier_across_blocks",
    "global-race",
    "b[blockIdx.x * 64 + t] = t; __syncthreads(); if (blockIdx.x) a[t] = b[t];",
    grid=2,
)
kernel(
    "cleared_while_counting",
    "global-race",
    "if (!t && !blockIdx.x) a[0] = 0; __syncthreads(); atomicAdd(a, 1);",
    grid=2,
)
kernel("write_after_the_unlock", "global-race", f"if (!t) {{ {LOCKED} atomicExch(a, 0); a[1] = blockIdx.x; }}", grid=3)
kernel("byte_within_a_word", "global-race", "if (t == 0) a[0] = 1; if (t == 40) ((char*)a)[2] = 2;")
kernel(
    "lock_without_fences", "global-race", "if (!t) { while (atomicCAS(a, 0, 1)) {} a[1]++; atomicExch(a, 0); }", grid=3
)
kernel("first_and_last_block", "global-race", "if (!t && blockIdx.x % 4999 == 0) a[0] = blockIdx.x + 1;", grid=5000)
kernel(
    "only_one_lane_waits",
    "global-race",
    "if (blockIdx.x) { while (!t && !atomicAdd(a, 0)) {} a[1 + t] = b[0]; }"
    " else if (!t) { b[0] = 7; __threadfence(); atomicExch(a, 1); }",
    grid=2,
)
kernel(
    "fine_ticket_lock",
    None,
    "if (t) return; int ticket = atomicAdd(a, 1); while (((volatile int*)a)[1] != ticket) {}"
    " __threadfence(); b[0] += ticket; __threadfence(); atomicAdd(a + 1, 1);",
    grid=30,
)
kernel("fine_lock", None, f"{LOCKED} atomicExch(a, 0);", grid=3)
kernel("fine_plain_unlock", None, f"if (!t) {{ {LOCKED} a[0] = 0; }}", grid=3)
kernel(
    "fine_last_block_sums",
    None,
    "__shared__ bool last; b[blockIdx.x * 64 + t] = t; __threadfence(); __syncthreads();"
    " if (!t) last = atomicInc((unsigned*)a, 9) == 2; __syncthreads();"
    " if (last) { __threadfence(); a[1 + t] = b[t] + b[127 - t] + b[128 + t]; if (!t) a[0] = 0; }",
    grid=3,
)
kernel(
    "fine_compare_and_swap_loop",
    None,
    "int old = a[0], seen; do { seen = old; old = atomicCAS(a, seen, seen + t); } while (old != seen);",
    grid=3,
)
program(
    "fine_release_and_acquire",
    None,
    "#include <cuda/atomic>",
    "cuda::atomic_ref<int, cuda::thread_scope_device> flag(a[0]); if (t) return;"
    " if (blockIdx.x) { b[0] = 7; flag.store(1, cuda::memory_order_release); }"
    " else { while (!flag.load(cuda::memory_order_acquire)) {} a[1] = b[0]; }",
    grid=2,
)


# Races between streams.
def beside_a_kernel(operation, ordered):
    fill, first, second, data, source = (
        build(COPY),
        make("cuStreamCreate", 1),
        make("cuStreamCreate", 1),
        zeros(),
        zeros(),
    )
    call("cuCtxSynchronize")
    go(fill, 1, 64, data, source, stream=first)
    if ordered:
        call("cuStreamSynchronize", first)
    operation(data, second)


for name, operation in [
    ("fill", lambda data, stream: call("cuMemsetD8Async", data + 255, 1, 8, stream)),
    ("copy", lambda data, stream: call("cuMemcpyDtoDAsync_v2", alloc(BYTES), data, 16, stream)),
]:
    CASES[f"unordered_{name}"] = "stream-race", lambda operation=operation: beside_a_kernel(operation, False), False
    CASES[f"fine_{name}_after_a_wait"] = None, lambda operation=operation: beside_a_kernel(operation, True), False


@case(None)
def fine_other_half_of_a_buffer():
    beside_a_kernel(lambda data, stream: call("cuMemsetD8Async", data + 256, 1, 8, stream), False)


# Barriers.
kernel("syncwarp_without_its_lane", "barrier", "__syncwarp(0xfffffffe + b[0]); a[t] = t;", block=32, hangs=True)
kernel("barrier_for_too_many", "deadlock", 'asm volatile("bar.sync 1, 96;");', hangs=True)
kernel(
    "mask_names_lanes_at_a_barrier",
    "deadlock",
    "if (t < 16) a[t] = __shfl_sync(~0u, t, 0); __syncthreads();",
    block=32,
    hangs=True,
)
kernel(
    "flag_set_after_the_barrier",
    "deadlock",
    "__shared__ volatile int go; if (!t) go = 0; __syncthreads(); if (t > 31) while (!go) {} __syncthreads(); go = 1;",
    hangs=True,
)
kernel("lock_never_released", "deadlock", "if (!t) while (atomicCAS(a, 0, 1)) {}", grid=2, hangs=True)
kernel("fine_exit_before_a_barrier", None, "if (t > 40) return; __syncthreads(); a[t] = __shfl_sync(~0u, t, 0);")


# Textures.
@case("texture")
def integers_fetched_from_floats():
    _, fetch = load(""".visible .entry probe(.param .u64 image, .param .u64 out) {
  .reg .b32 v<4>; .reg .b64 h, p; ld.param.u64 h, [image]; ld.param.u64 p, [out];
  tex.1d.v4.s32.s32 {v0, v1, v2, v3}, [h, {0}]; st.global.u32 [p], v0; ret;
}""")
    go(fetch, 1, 1, make("cuTexObjectCreate", Resource(2, zeros(), 32, 1, 64), Sampler(), None), zeros())


if __name__ == "__main__":
    run(sys.argv[1])
