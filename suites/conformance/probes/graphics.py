"""OpenGL's buffers, textures and renderbuffers as CUDA's memory and arrays."""

import driver
import numpy as np
import opengl
from driver import Array3D, Resource, Sampler, call, fill_array, get, i32, make, read_array, status, u32, u64
from opengl import gl, new
from probes import tiles
from registry import add

READ_ONLY, WRITE_DISCARD, SURFACE, GATHER = 1, 2, 4, 8
LINE, PLANE, VOLUME, RECTANGLE, CUBE, LINES, PLANES, CUBES = (
    0xDE0,
    0xDE1,
    0x806F,
    0x84F5,
    0x8513,
    0x8C18,
    0x8C1A,
    0x9009,
)
RENDERBUFFER, MULTISAMPLE, FIRST_FACE = 0x8D41, 0x9100, 0x8515
RGBA8, R32F, RGBA, RED, BYTES, FLOATS = 0x8058, 0x822E, 0x1908, 0x1903, 0x1401, 0x1406
WORDS = np.arange(1, 5, dtype=np.uint32)


def probe(function):
    """Each has a process, with a context of each kind."""

    def run(rng):
        driver.start()
        yield from function(rng, *opengl.start())

    run.__module__ = __name__
    add(function.__name__, run, context=False)


def each(name, *resources, stream=0):
    return status(name, len(resources), np.uint64(resources), stream)


def map(*resources):
    return each("cuGraphicsMapResources", *resources)


def unmap(*resources):
    return each("cuGraphicsUnmapResources", *resources)


def outcome(value):
    return value if isinstance(value, str) else "SUCCESS"


def pointer(resource):
    call("cuGraphicsResourceGetMappedPointer_v2", address := u64(), size := u64(), resource)
    return address.value, size.value


def no_context(rng):
    driver.start()
    yield "buffer", status("cuGraphicsGLRegisterBuffer", u64(), 1, 0)
    yield "image", status("cuGraphicsGLRegisterImage", u64(), 1, PLANE, 0)
    yield "devices", status("cuGLGetDevices_v2", u32(), i32(), 1, 1)
    yield "cuGLInit", status("cuGLInit")
    yield "cuGLCtxCreate", status("cuGLCtxCreate_v2", u64(), 0, 0)
    yield "the old way", status("cuGLRegisterBufferObject", 1)


add("no_context", no_context, context=False)


@probe
def devices(rng, display, context):
    for room, which in [(4, 1), (4, 2), (4, 3), (4, 0), (4, 4), (0, 1)]:
        result = status("cuGLGetDevices_v2", count := u32(9), found := np.int32([-1] * 4), room, which)
        yield f"{room} of list {which}", f"{result} {count.value} {found.tolist()}"
    yield "cuGLInit", status("cuGLInit")
    yield "cuGLCtxCreate", status("cuGLCtxCreate_v2", made := u64(), 0, 0)
    yield "it is current", make("cuCtxGetCurrent") == made.value


@probe
def registration(rng, display, context):
    name = opengl.buffer(WORDS)
    for flags in (0, 1, 2, 3, 4, 8, 16):
        yield f"flags {flags}", outcome(get("cuGraphicsGLRegisterBuffer", u64, name, flags))
    unused, empty = new("glGenBuffers"), opengl.buffer(WORDS[:0])
    for label, other in {"0": 0, "unknown": 999, "never bound": unused, "empty": empty}.items():
        yield f"buffer {label}", outcome(get("cuGraphicsGLRegisterBuffer", u64, other, 0))
    yield "OpenGL's error", gl("glGetError") & 0xFFFF
    texture = storage(PLANE, RGBA8, 1, 4, 4)
    for flags in (0, 1, 2, 3, 4, 5, 8, 12, 16):
        yield f"image flags {flags}", outcome(get("cuGraphicsGLRegisterImage", u64, texture, PLANE, flags))
    gl("glBindTexture", PLANE, bare := new("glGenTextures"))
    for label, other, target in [("0", 0, PLANE), ("unknown", 999, PLANE), ("bare", bare, PLANE), ("as 3D", texture, VOLUME), ("as a renderbuffer", texture, RENDERBUFFER), ("as nothing", texture, 7)]:  # fmt: skip
        yield f"texture {label}", outcome(get("cuGraphicsGLRegisterImage", u64, other, target, 0))


@probe
def states(rng, display, context):
    first, second = (make("cuGraphicsGLRegisterBuffer", opengl.buffer(WORDS), 0) for _ in range(2))
    image = make("cuGraphicsGLRegisterImage", storage(PLANE, RGBA8, 1, 4, 4), PLANE, 0)

    def questions(resource):
        return [
            status("cuGraphicsResourceGetMappedPointer_v2", u64(), u64(), resource),
            status("cuGraphicsSubResourceGetMappedArray", u64(), resource, 0, 0),
            status("cuGraphicsResourceGetMappedMipmappedArray", u64(), resource),
            status("cuGraphicsResourceSetMapFlags_v2", resource, 0),
        ]

    yield "unmapped", questions(first) + questions(image)
    yield "map flags", [status("cuGraphicsResourceSetMapFlags_v2", first, flags) for flags in (1, 2, 3, 4, 0)]
    yield "unmap first", unmap(first)
    yield "none", [map(), unmap(), map(0), status("cuGraphicsUnregisterResource", 0)]
    yield "map", map(first, image)
    yield "mapped", questions(first) + questions(image)
    yield "no size", status("cuGraphicsResourceGetMappedPointer_v2", u64(), None, first)
    yield "no pointer", status("cuGraphicsResourceGetMappedPointer_v2", None, u64(), first)
    yield "map one of two again", [map(second, first), questions(second)[0]]
    unmap(second)
    yield "unmap one of two again", [unmap(first, second), questions(first)[0]]
    unmap(first)
    yield "one twice", [map(second, second), questions(second)[0]]
    yield "unregister while mapped", status("cuGraphicsUnregisterResource", image)
    stream = make("cuStreamCreate", 1)
    call("cuStreamBeginCapture_v2", stream, 2)
    yield (
        "captured",
        [each("cuGraphicsMapResources", first, stream=stream), status("cuStreamEndCapture", stream, u64())],
    )


@probe
def freeing(rng, display, context):
    map(resource := make("cuGraphicsGLRegisterBuffer", opengl.buffer(WORDS), 0))
    yield "a buffer's memory", status("cuMemFree_v2", pointer(resource)[0])
    map(resource := make("cuGraphicsGLRegisterImage", storage(PLANE, RGBA8, 1, 4, 4), PLANE, 0))
    yield "an image's array", status("cuArrayDestroy", make("cuGraphicsSubResourceGetMappedArray", resource, 0, 0))


def storage(target, format, levels, *size):
    gl("glBindTexture", target, name := new("glGenTextures"))
    gl(f"glTexStorage{len(size)}D", target, levels, format, *size)
    return name


def describe(array):
    if isinstance(array, str):
        return array
    call("cuArray3DGetDescriptor_v2", found := Array3D(), array)
    return f"{found.Width} x {found.Height} x {found.Depth}, {found.NumChannels} of {found.Format}, flags {found.Flags}"


def part(resource, index=0, level=0):
    return get("cuGraphicsSubResourceGetMappedArray", u64, resource, index, level)


# name: the internal format, and the format and type of its pixels
@probe
def levels(rng, display, context):
    def parts(name, flags=0):
        resource = get("cuGraphicsGLRegisterImage", u64, name, PLANE, flags)
        return (
            resource
            if isinstance(resource, str)
            else [map(resource), *(describe(part(resource, 0, n)) for n in range(4))]
        )

    for defined in ([0], [0, 1], [0, 1, 2, 3], [0, 2], [1, 2]):
        gl("glBindTexture", PLANE, name := new("glGenTextures"))
        for level in defined:
            gl("glTexImage2D", PLANE, level, RGBA8, 8 >> level, 8 >> level, 0, RGBA, BYTES, None)
        yield f"levels {defined}", parts(name)
    for parameter, label in [(0x813C, "base"), (0x813D, "greatest")]:
        name = storage(PLANE, RGBA8, 4, 8, 8)
        gl("glTexParameteri", PLANE, parameter, 1)
        yield f"{label} level 1", parts(name)
    for flags in (READ_ONLY, GATHER):
        yield f"flags {flags}", parts(storage(PLANE, RGBA8, 1, 8, 8), flags)


@probe
def images(rng, display, context):
    name = storage(PLANE, R32F, 1, 3, 2)
    gl("glTexSubImage2D", PLANE, 0, 0, 0, 3, 2, RED, FLOATS, np.float32([1, 2, 3, 4, 5, 6]))
    # None of this may matter.
    for parameter, value in {0xCF2: 7, 0xCF3: 1, 0xCF5: 8, 0xD02: 9, 0xD04: 1, 0xD05: 8, 0xD00: 1}.items():
        gl("glPixelStorei", parameter, value)
    for target in (0x88EB, 0x88EC):
        gl("glBindBuffer", target, opengl.buffer(WORDS))
    map(resource := make("cuGraphicsGLRegisterImage", name, PLANE, 0))
    array = part(resource)
    yield "sampled", tiles.fetch(Resource(0, array), [(1.0, 0.5), (2.5, 1.5)], linear=True)
    fill_array(array, tiles.counting(2, 3, 11))
    unmap(resource)
    gl("glGetIntegerv", 0xCF2, length := i32())
    yield "OpenGL's state", [length.value, gl("glGetError") & 0xFFFF]
    yield (
        "the array when unmapped",
        [describe(array), status("cuTexObjectCreate", u64(), Resource(0, array), Sampler(), None)],
    )
    map(resource)
    yield "mapped again", [part(resource) == array, read_array(part(resource), 1, 2, 12).view(np.float32).tolist()]
    unmap(resource)
    gl("glBindBuffer", 0x88EC, 0)
    gl("glBindTexture", PLANE, name := new("glGenTextures"))
    gl("glTexImage2D", PLANE, 0, RGBA8, 4, 4, 0, RGBA, BYTES, None)
    resource = make("cuGraphicsGLRegisterImage", name, PLANE, 0)
    gl("glTexImage2D", PLANE, 0, R32F, 8, 2, 0, RED, FLOATS, None)
    yield "resized", [map(resource), describe(part(resource))]


@probe
def renderbuffers(rng, display, context):
    gl("glBindRenderbuffer", RENDERBUFFER, name := new("glGenRenderbuffers"))
    gl("glRenderbufferStorage", RENDERBUFFER, RGBA8, 3, 2)
    gl("glBindFramebuffer", 0x8D40, new("glGenFramebuffers"))
    gl("glFramebufferRenderbuffer", 0x8D40, 0x8CE0, RENDERBUFFER, name)
    gl("glClearBufferfv", 0x1800, 0, np.float32([1, 0, 0.2, 1]))
    map(resource := make("cuGraphicsGLRegisterImage", name, RENDERBUFFER, SURFACE))
    yield "cleared", [describe(part(resource)), read_array(part(resource), 1, 2, 12).tobytes().hex()]
    fill_array(part(resource), np.arange(24, dtype=np.uint8).reshape(1, 2, 3, 4))
    unmap(resource)
    gl("glReadPixels", 0, 0, 3, 2, RGBA, BYTES, pixels := np.zeros(24, np.uint8))
    yield "written", pixels.tobytes().hex()
    for label, samples, format in [("multisampled", 4, RGBA8), ("depth", 0, 0x8CAC), ("floats", 0, 0x8814)]:
        gl("glBindRenderbuffer", RENDERBUFFER, name := new("glGenRenderbuffers"))
        gl("glRenderbufferStorageMultisample", RENDERBUFFER, samples, format, 4, 4)
        yield label, outcome(get("cuGraphicsGLRegisterImage", u64, name, RENDERBUFFER, 0))
