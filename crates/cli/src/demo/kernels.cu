// The demo's kernels. tools/compile_kernels.sh turns this into kernels.ptx.
//
// Every operation here is exactly rounded and none is fused, so any correct device gives the same pixels.

// CUDA 12 took texture references out of C++, so the script copies these lines into the PTX.
// PTX: .global .texref volume;
// PTX: .global .texref colours;

// The density at a point, whose coordinates run from 0 to 1.
static __device__ float fetch_density(float x, float y, float z) {
    float4 v;
    asm("tex.3d.v4.f32.f32 {%0, %1, %2, %3}, [volume, {%4, %5, %6, %6}];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "f"(x), "f"(y), "f"(z));
    return v.x;
}

// The colour and the opacity of a density.
static __device__ float4 fetch_colour(float density) {
    float4 v;
    asm("tex.1d.v4.f32.f32 {%0, %1, %2, %3}, [colours, {%4}];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "f"(density));
    return v;
}

// One pass of a 1-2-1 blur along an axis (0, 1 or 2). Pitches count floats.
extern "C" __global__ void blur(const float *from, int from_pitch, float *to, int to_pitch, int3 size, int axis) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z;
    if (x >= size.x || y >= size.y) return;

    int place = axis == 0 ? x : axis == 1 ? y : z;
    int last = (axis == 0 ? size.x : axis == 1 ? size.y : size.z) - 1;
    int stride = axis == 0 ? 1 : axis == 1 ? from_pitch : from_pitch * size.y;
    long long row = z * size.y + y;
    const float *centre = from + row * from_pitch + x;
    float before = centre[place > 0 ? -stride : 0];
    float after = centre[place < last ? stride : 0];
    to[row * to_pitch + x] = 0.5f * *centre + 0.25f * (before + after);
}

static __device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static __device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static __device__ float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
static __device__ float3 operator*(float3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
static __device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static __device__ float3 unit(float3 a) { return a * (1.0f / sqrtf(dot(a, a) + 1e-12f)); }
static __device__ float3 rgb(float4 a) { return {a.x, a.y, a.z}; }
static __device__ float clamp01(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
static __device__ float square(float x) { return x * x; }

// Densities below this are glowing gas, and those above are solid.
#define SOLID 0.5f

// The volume as a box around the origin.
struct Box {
    float3 half_size;
    float3 to_texture;
    float voxel;

    __device__ float density(float3 p) const {
        float3 t = p * to_texture;
        return fetch_density(t.x + 0.5f, t.y + 0.5f, t.z + 0.5f);
    }

    __device__ float3 normal(float3 p) const {
        float3 dx = {voxel, 0, 0}, dy = {0, voxel, 0}, dz = {0, 0, voxel};
        return unit({density(p - dx) - density(p + dx), density(p - dy) - density(p + dy),
                     density(p - dz) - density(p + dz)});
    }

    // How much light gets through `samples` steps from p, which grow so that far shadows are cheap.
    __device__ float clearance(float3 p, float3 direction, int samples) const {
        float light = 1.0f, distance = 0.0f, step = 0.022f;
#pragma unroll 1
        for (int i = 0; i < samples; i++) {
            distance += step;
            step *= 1.12f;
            light *= 1.0f - 0.7f * clamp01((density(p + direction * distance) - 0.36f) * 4.0f);
        }
        return light;
    }
};

static __device__ float highlight(float3 normal, float3 to_light, float3 ray) {
    return square(square(square(square(square(square(clamp01(dot(normal, unit(to_light - ray)))))))));
}

// The light that leaves a solid at p: from a cool lamp outside, a warm glow at the centre, and the sky.
static __device__ float3 shade(const Box &box, float3 p, float3 ray, float core_light) {
    float3 normal = box.normal(p);
    float3 paint = rgb(fetch_colour(fmaxf(box.density(p - normal * (2.0f * box.voxel)), SOLID + 0.03f)));
    float3 outside = p + normal * (1.5f * box.voxel);

    float3 to_lamp = {-0.62f, 0.72f, 0.31f};
    float lamp = box.clearance(outside, to_lamp, 14);
    float3 to_centre = unit(p * -1.0f);
    float glow = core_light * box.clearance(outside, to_centre, 7) / (0.04f + dot(p, p) * (0.5f + 2.2f * dot(p, p)));
    float open = box.clearance(outside, normal, 5);
    float grazing = square(square(1.0f - clamp01(-dot(normal, ray))));

    float3 cool = {1.5f, 1.7f, 1.9f}, warm = {1.0f, 0.26f, 0.04f}, sky = {0.10f, 0.17f, 0.34f};
    float facing_glow = glow * clamp01(dot(normal, to_centre) * 0.8f + 0.2f);
    float3 diffuse = cool * (lamp * clamp01(dot(normal, to_lamp))) + sky * (open * (0.6f + 0.4f * normal.y));
    float3 shine = cool * (0.8f * lamp * highlight(normal, to_lamp, ray)) + sky * (1.2f * grazing * open);
    return paint * diffuse + shine + warm * (facing_glow + 0.3f * glow * highlight(normal, to_centre, ray));
}

// A fraction that is evenly spread between neighbouring pixels, which hides the bands of 8-bit colour.
static __device__ float dither(int x, int y) {
    return (float)((x * 3242174889u + y * 2447445414u) >> 8) * (1.0f / 16777216.0f);
}

static __device__ unsigned char expose(float light, float dither) {
    float compressed = light * (light + 0.35f) / (light * (light + 0.55f) + 0.4f);
    return (unsigned char)(sqrtf(clamp01(compressed)) * 254.99f + dither);
}

// Marches one ray for each pixel through the gas, up to the first solid. The camera sees the unit ball.
// The skin of a solid passes through every density of gas, so gas glows only within `gas_radius` of the centre.
extern "C" __global__ void render(uchar4 *pixels, int side, float3 half_size, float voxel, float gas_radius,
                                  float core_light) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;

    Box box = {half_size, {0.5f / half_size.x, 0.5f / half_size.y, 0.5f / half_size.z}, voxel};
    float u = (2 * x + 1 - side) / (float)side, v = (side - 2 * y - 1) / (float)side;
    float3 back = {0.48f, 0.36f, 0.8f}, right = {0.8575f, 0.0f, -0.5145f}, up = {-0.1852f, 0.9330f, -0.3087f};
    float3 eye = back * 3.6f;
    float3 ray = unit(right * (0.31f * u) + up * (0.31f * v) - back);

    float3 inverse = {1.0f / ray.x, 1.0f / ray.y, 1.0f / ray.z};
    float3 low = (half_size * -1.0f - eye) * inverse, high = (half_size - eye) * inverse;
    float enter = fmaxf(fmaxf(fminf(low.x, high.x), fminf(low.y, high.y)), fminf(low.z, high.z));
    float leave = fminf(fminf(fmaxf(low.x, high.x), fmaxf(low.y, high.y)), fmaxf(low.z, high.z));

    float step = fminf(voxel, 1.0f / 64.0f);
    float t = enter - step;
    float3 light = {0, 0, 0};
    float seen = 1.0f, previous = 0.0f, density = 0.0f;
    for (; t < leave + step && seen > 0.01f; t += step, previous = density) {
        float3 p = eye + ray * t;
        density = box.density(p);
        if (density >= SOLID) break;
        if (density > 0.02f && dot(p, p) < square(gas_radius)) {
            float4 gas = fetch_colour(density);
            float opacity = clamp01(gas.w * step);
            light = light + rgb(gas) * (seen * opacity);
            seen *= 1.0f - opacity;
        }
    }

    float3 behind = float3{0.006f, 0.010f, 0.026f} * (1.0f / (0.35f + square(u * u + v * v)));
    if (density >= SOLID) {
        float hit = t - step * (density - SOLID) / (density - previous);
        float fade = 1.0f / (1.0f + 14.0f * square(fmaxf(hit - 3.45f, 0.0f)));
        behind = shade(box, eye + ray * hit, ray, core_light) * fade;
    }
    light = light + behind * seen;
    float noise = dither(x, y);
    pixels[y * side + x] = {expose(light.x, noise), expose(light.y, noise), expose(light.z, noise), 255};
}
