// The runtime's calls for OpenGL, in a context from EGL, or with -DGLX from an X server. -DES asks EGL for OpenGL ES.
#define GL_GLEXT_PROTOTYPES
#include <cuda_gl_interop.h>

#include "../cuda11/rules.h"

#ifdef GLX
#include <GL/glx.h>

void start_opengl() {
    Display *display = XOpenDisplay(nullptr);
    int count, wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, None}, size[] = {GLX_PBUFFER_WIDTH, 1, GLX_PBUFFER_HEIGHT, 1, None};
    GLXFBConfig config = *glXChooseFBConfig(display, 0, wanted, &count);
    GLXPbuffer surface = glXCreatePbuffer(display, config, size);
    glXMakeContextCurrent(display, surface, surface, glXCreateNewContext(display, config, GLX_RGBA_TYPE, nullptr, True));
}
#else
#include <EGL/egl.h>
#include <EGL/eglext.h>

void start_opengl() {
    EGLDeviceEXT device;
    EGLint count, version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    ((PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT"))(1, &device, &count);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
    eglInitialize(display, nullptr, nullptr);
#ifndef ES
    eglBindAPI(EGL_OPENGL_API);
#endif
    eglMakeCurrent(display, nullptr, nullptr, eglCreateContext(display, nullptr, nullptr, version));
}
#endif

constexpr int SIDE = 8, COUNT = SIDE * SIDE;

__global__ void twice(unsigned *words) { words[thread_index()] *= 2; }

__global__ void invert(cudaSurfaceObject_t image) {
    int x = threadIdx.x % SIDE * 4, y = threadIdx.x / SIDE;
    surf2Dwrite(~surf2Dread<unsigned>(image, x, y), image, x, y);
}

GLuint filled_buffer() {
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, 4 * COUNT, noise<unsigned>(COUNT, 1000).data(), GL_DYNAMIC_DRAW);
    return buffer;
}

void show_buffer() {
    show("buffer", (unsigned *)glMapBufferRange(GL_ARRAY_BUFFER, 0, 4 * COUNT, GL_MAP_READ_BIT), COUNT);
    glUnmapBuffer(GL_ARRAY_BUFFER);
}

void buffers() {
    cudaGraphicsResource_t resource;
    cudaStream_t stream;
    unsigned *words, count;
    size_t bytes;
    int device;
    STATUS(cudaGLGetDevices(&count, &device, 1, cudaGLDeviceListAll)), VALUE(count), VALUE(device);
    STATUS(cudaGraphicsGLRegisterBuffer(&resource, 999, 0));
    STATUS(cudaGraphicsGLRegisterBuffer(&resource, filled_buffer(), 0));
    STATUS(cudaGraphicsResourceGetMappedPointer((void **)&words, &bytes, resource));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int frame = 0; frame < 2; frame++) {
        STATUS(cudaGraphicsMapResources(1, &resource, stream));
        STATUS(cudaGraphicsResourceGetMappedPointer((void **)&words, &bytes, resource)), VALUE(bytes);
        STATUS(cudaGraphicsResourceSetMapFlags(resource, cudaGraphicsMapFlagsReadOnly));
        twice<<<1, COUNT, 0, stream>>>(words);
        STATUS(cudaGraphicsUnmapResources(1, &resource, stream)), show_buffer();
    }
    STATUS(cudaGraphicsUnmapResources(1, &resource));
    STATUS(cudaGraphicsUnregisterResource(resource));
}

void textures() {
    GLuint texture, framebuffer;
    cudaGraphicsResource_t resource;
    cudaResourceDesc image = {cudaResourceTypeArray};
    cudaSurfaceObject_t surface;
    std::vector<unsigned> texels = noise<unsigned>(COUNT, 1 << 24);
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 2, GL_RGBA8, 2 * SIDE, 2 * SIDE);
    glTexSubImage2D(GL_TEXTURE_2D, 1, 0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, texels.data());
    STATUS(cudaGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, cudaGraphicsRegisterFlagsSurfaceLoadStore));
    STATUS(cudaGraphicsMapResources(1, &resource));
    STATUS(cudaGraphicsSubResourceGetMappedArray(&image.res.array.array, resource, 0, 1));
    STATUS(cudaCreateSurfaceObject(&surface, &image));
    invert<<<1, COUNT>>>(surface);
    STATUS(cudaGraphicsUnmapResources(1, &resource));
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 1);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, texels.data());
    show("texture", texels.data(), COUNT), VALUE(glGetError());
    STATUS(cudaGraphicsUnregisterResource(resource));
}

void old_calls() {
    unsigned *words;
    GLuint buffer = filled_buffer();
    STATUS(cudaGLSetGLDevice(99));
    STATUS(cudaGLSetGLDevice(0));
    STATUS(cudaGLRegisterBufferObject(buffer));
    STATUS(cudaGLSetBufferObjectMapFlags(buffer, cudaGLMapFlagsNone));
    STATUS(cudaGLMapBufferObject((void **)&words, buffer));
    twice<<<1, COUNT>>>(words);
    STATUS(cudaGLUnmapBufferObject(buffer)), show_buffer();
    STATUS(cudaGLMapBufferObjectAsync((void **)&words, buffer, 0));
    twice<<<1, COUNT>>>(words);
    STATUS(cudaGLUnmapBufferObjectAsync(buffer, 0)), show_buffer();
    STATUS(cudaGLUnregisterBufferObject(buffer));
}

int main() { start_opengl(), GROUP(buffers), GROUP(textures), GROUP(old_calls); }
