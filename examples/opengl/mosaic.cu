// A picture that kernels and OpenGL make together, with no display.
//
//     mosaic OUT.ppm
//
// One kernel paints a Julia set into a texture, and another lays out tiles in a vertex buffer. OpenGL draws the tiles
// with that texture into a renderbuffer, and a last kernel makes them glow. Tiles lie on whole pixels and all
// arithmetic is in integers, so every OpenGL gives the same picture. The program prints a hash of it.

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <cuda_gl_interop.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int WIDTH = 640, HEIGHT = 400, TILE = 10, COLUMNS = WIDTH / TILE, ROWS = HEIGHT / TILE;
constexpr int VERTICES = 6 * COLUMNS * ROWS, STEPS = 96, GLOW = 4;

// How many steps a pixel's orbit takes to escape, in numbers with 24 fraction bits.
__device__ int escape(int x, int y)
{
    long long real = (x - WIDTH / 2) * 86000ll, imaginary = (y - HEIGHT / 2) * 86000ll;
    int steps = 0;
    for (; steps < STEPS && real * real + imaginary * imaginary < 4ll << 48; steps++) {
        long long next = (real * real - imaginary * imaginary >> 24) - 13421773;
        imaginary = (real * imaginary >> 23) + 2617246, real = next;
    }
    return steps;
}

__global__ void paint(cudaSurfaceObject_t texture)
{
    int x = threadIdx.x, y = blockIdx.x, steps = escape(x, y);
    uchar4 colour = make_uchar4(min(steps * 4, 255), min(20 + steps * 2, 225), max(170 - steps * 2, 30), 255);
    surf2Dwrite(colour, texture, x * sizeof colour, y);
}

// Tiles grow toward the set, until they touch.
__global__ void lay_tiles(float2 *vertices)
{
    int left = threadIdx.x * TILE, bottom = blockIdx.x * TILE;
    int gap = max(4 - escape(left + TILE / 2, bottom + TILE / 2) / 2, 0);
    for (int corner = 0; corner < 6; corner++) {
        int x = left + (0b110010 >> corner & 1 ? TILE - gap : gap), y = bottom + (0b101100 >> corner & 1 ? TILE - gap : gap);
        vertices[6 * (blockIdx.x * COLUMNS + threadIdx.x) + corner] = {2.f * x / WIDTH - 1, 2.f * y / HEIGHT - 1};
    }
}

__global__ void glow(cudaTextureObject_t drawing, uchar3 *picture)
{
    int x = threadIdx.x, y = blockIdx.x, share = 3 * (2 * GLOW + 1) * (2 * GLOW + 1);
    int3 near = {};
    for (int dy = -GLOW; dy <= GLOW; dy++) {
        for (int dx = -GLOW; dx <= GLOW; dx++) {
            uchar4 texel = tex2D<uchar4>(drawing, x + dx, y + dy);
            near.x += texel.x, near.y += texel.y, near.z += texel.z;
        }
    }
    uchar4 own = tex2D<uchar4>(drawing, x, y);
    auto lit = [&](int own, int near) { return min(own * 3 / 4 + near / share, 255); };
    picture[(HEIGHT - 1 - y) * WIDTH + x] = make_uchar3(lit(own.x, near.x), lit(own.y, near.y), lit(own.z, near.z));
}

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "mosaic: %s: %s\n", what, why);
    exit(1);
}

#define CHECK(call) if (cudaError_t status = (call)) fail(#call, cudaGetErrorString(status))

static void start_opengl()
{
    EGLDeviceEXT device = nullptr;
    EGLint count;
    ((PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT"))(1, &device, &count);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
    eglInitialize(display, nullptr, nullptr);
    eglBindAPI(EGL_OPENGL_API);
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
    if (!context || !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        fail("EGL", "cannot make an OpenGL context");
}

static void add_shader(GLuint program, GLenum stage, const char *source)
{
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

// With the texture and the buffer that are bound.
static void draw(GLuint renderbuffer)
{
    GLuint framebuffer, program = glCreateProgram();
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
    add_shader(program, GL_VERTEX_SHADER, "#version 330\n in vec2 at; void main() { gl_Position = vec4(at, 0, 1); }");
    add_shader(program, GL_FRAGMENT_SHADER,
               "#version 330\n uniform sampler2D paint; out vec4 colour;"
               "void main() { colour = texelFetch(paint, ivec2(gl_FragCoord.xy), 0); }");
    glLinkProgram(program);
    glUseProgram(program);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, nullptr);
    glEnableVertexAttribArray(0);
    glViewport(0, 0, WIDTH, HEIGHT);
    glClear(GL_COLOR_BUFFER_BIT);
    glDrawArrays(GL_TRIANGLES, 0, VERTICES);
    if (glGetError())
        fail("OpenGL", "cannot draw");
}

static cudaResourceDesc array_of(cudaGraphicsResource_t image)
{
    cudaResourceDesc resource = {cudaResourceTypeArray};
    CHECK(cudaGraphicsSubResourceGetMappedArray(&resource.res.array.array, image, 0, 0));
    return resource;
}

static void make_inputs(GLuint texture, GLuint buffer)
{
    cudaGraphicsResource_t shared[2];
    CHECK(cudaGraphicsGLRegisterImage(&shared[0], texture, GL_TEXTURE_2D, cudaGraphicsRegisterFlagsSurfaceLoadStore));
    CHECK(cudaGraphicsGLRegisterBuffer(&shared[1], buffer, cudaGraphicsRegisterFlagsWriteDiscard));
    CHECK(cudaGraphicsMapResources(2, shared));
    cudaSurfaceObject_t surface;
    cudaResourceDesc resource = array_of(shared[0]);
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<HEIGHT, WIDTH>>>(surface);
    float2 *vertices;
    size_t bytes;
    CHECK(cudaGraphicsResourceGetMappedPointer((void **)&vertices, &bytes, shared[1]));
    lay_tiles<<<ROWS, COLUMNS>>>(vertices);
    CHECK(cudaGraphicsUnmapResources(2, shared));
    CHECK(cudaDestroySurfaceObject(surface));
    for (cudaGraphicsResource_t each : shared)
        CHECK(cudaGraphicsUnregisterResource(each));
}

static std::vector<uint8_t> finish(GLuint renderbuffer)
{
    std::vector<uint8_t> pixels(3 * WIDTH * HEIGHT);
    cudaGraphicsResource_t shared;
    CHECK(cudaGraphicsGLRegisterImage(&shared, renderbuffer, GL_RENDERBUFFER, cudaGraphicsRegisterFlagsReadOnly));
    CHECK(cudaGraphicsMapResources(1, &shared));
    cudaTextureObject_t drawing;
    cudaResourceDesc resource = array_of(shared);
    cudaTextureDesc sampler = {{cudaAddressModeClamp, cudaAddressModeClamp}};
    CHECK(cudaCreateTextureObject(&drawing, &resource, &sampler, nullptr));
    uchar3 *picture;
    CHECK(cudaMalloc(&picture, pixels.size()));
    glow<<<HEIGHT, WIDTH>>>(drawing, picture);
    CHECK(cudaMemcpy(pixels.data(), picture, pixels.size(), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(picture));
    CHECK(cudaDestroyTextureObject(drawing));
    CHECK(cudaGraphicsUnmapResources(1, &shared));
    CHECK(cudaGraphicsUnregisterResource(shared));
    return pixels;
}

int main(int count, char **arguments)
{
    if (count != 2)
        fail("usage", "mosaic OUT.ppm");
    start_opengl();
    GLuint texture, buffer, renderbuffer;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, WIDTH, HEIGHT);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, VERTICES * sizeof(float2), nullptr, GL_DYNAMIC_DRAW);
    glGenRenderbuffers(1, &renderbuffer);
    glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, WIDTH, HEIGHT);

    make_inputs(texture, buffer);
    draw(renderbuffer);
    std::vector<uint8_t> pixels = finish(renderbuffer);

    FILE *file = fopen(arguments[1], "wb");
    if (!file)
        fail(arguments[1], "cannot be created");
    fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    fwrite(pixels.data(), 1, pixels.size(), file);
    if (ferror(file) | fclose(file))
        fail(arguments[1], "cannot be written");
    uint64_t hash = 0xcbf29ce484222325;
    for (uint8_t byte : pixels)
        hash = (hash ^ byte) * 0x100000001b3;
    printf("%016llx\n", (unsigned long long)hash);
}
