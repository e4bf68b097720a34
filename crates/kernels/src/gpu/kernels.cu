// All of reidd's device code: what surrounds cuBLASLt's products. Each thread makes its own part of the output, and
// none waits for another, so the tests compile this same file for the CPU, where a loop stands in for the threads.

#ifdef __CUDACC__
#include <cuda_fp16.h>
typedef __half Half;
#define PART static __device__ __forceinline__
#define KERNEL(name)                                                    \
    extern "C" __global__ void name(Arguments arguments) {              \
        unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;        \
        if (thread < arguments.threads) name##_part(arguments, thread); \
    }
#else
#include <math.h>
typedef _Float16 Half;
#define PART static inline
#define KERNEL(name)                                                                                  \
    extern "C" void name(Arguments arguments) {                                                       \
        for (unsigned thread = 0; thread < arguments.threads; thread++) name##_part(arguments, thread); \
    }
PART void atomicAdd(unsigned *total, unsigned value) { *total += value; }
#endif

// These mirror arguments.rs.
struct Layout { int height, width, channels, stride; };
struct Arguments {
    void *out;
    const void *in, *extra;
    unsigned threads, flags;
    Layout to, from;
    int size[2], step[2], padding[2];
    int offset;
    float pixel_step, pixel_zero, least_spread;
};
enum { MAXIMUM = 1, DOUBLED = 2, ADDED = 4 };
struct Channel { unsigned offset, row, step; int height, width; float x, y, w, h; };
struct SampleJob { Channel channels[3]; int left, top, right, bottom; float colours[3][4]; };
static_assert(sizeof(Arguments) == 104 && sizeof(SampleJob) == 172, "see arguments.rs");

struct alignas(8) Quad { Half values[4]; };
struct Position { int image, y, x, part; };

PART Position locate(unsigned thread, Layout layout, int parts) {
    int pixel = thread / parts, row = pixel / layout.width;
    return {row / layout.height, row % layout.height, pixel % layout.width, (int)(thread % parts)};
}

PART int pixel_at(Layout layout, int image, int y, int x) { return (image * layout.height + y) * layout.width + x; }
PART bool inside(Layout layout, int y, int x) { return y >= 0 && y < layout.height && x >= 0 && x < layout.width; }
PART float byte_of(float value) { return fminf(fmaxf(floorf(value + 0.5f), 0.0f), 255.0f); }

// A triangle as wide as one output pixel, or as one input pixel if that is wider. `down` and `across` are fractions.
PART float resampled(const unsigned char *bytes, const Channel &plane, float down, float across, int rows, int columns) {
    float y = plane.y + down * plane.h, x = plane.x + across * plane.w;
    float tall = fmaxf(plane.h / rows, 1.0f), wide = fmaxf(plane.w / columns, 1.0f), sum = 0.0f, total = 0.0f;
    for (int row = (int)fmaxf(y - tall, 0.0f); row < plane.height && row < y + tall; row++) {
        float row_weight = fmaxf(1.0f - fabsf(row + 0.5f - y) / tall, 0.0f);
        for (int column = (int)fmaxf(x - wide, 0.0f); column < plane.width && column < x + wide; column++) {
            float weight = row_weight * fmaxf(1.0f - fabsf(column + 0.5f - x) / wide, 0.0f);
            sum += weight * bytes[plane.offset + row * plane.row + column * plane.step];
            total += weight;
        }
    }
    return sum / fmaxf(total, 1e-6f);
}

// Crops, resizes and converts to RGB, from 0 to 255. A thread for each pixel.
PART void sample_part(const Arguments &a, unsigned thread) {
    Position at = locate(thread, a.to, 1);
    const SampleJob &job = ((const SampleJob *)a.extra)[at.image];
    float rgb[3] = {a.pixel_zero, a.pixel_zero, a.pixel_zero};
    if (at.y >= job.top && at.y < job.bottom && at.x >= job.left && at.x < job.right) {
        int rows = job.bottom - job.top, columns = job.right - job.left;
        float down = (at.y - job.top + 0.5f) / rows, across = (at.x - job.left + 0.5f) / columns, seen[3];
        for (int c = 0; c < 3; c++) {
            // Rounded before the colours are mixed, as on the CPU.
            seen[c] = byte_of(resampled((const unsigned char *)a.in, job.channels[c], down, across, rows, columns));
        }
        for (int c = 0; c < 3; c++) {
            const float *mix = job.colours[c];
            rgb[c] = byte_of(mix[0] * seen[0] + mix[1] * seen[1] + mix[2] * seen[2] + mix[3]);
        }
    }
    ((Quad *)a.out)[thread] = {{(Half)rgb[0], (Half)rgb[1], (Half)rgb[2], (Half)0.0f}};
}
KERNEL(sample)

// Adds up each image's values and their squares. A thread for each row.
PART void total_part(const Arguments &a, unsigned thread) {
    const Half *row = (const Half *)a.in + thread * a.from.width * a.from.stride;
    unsigned sum = 0, squares = 0;
    for (int index = 0; index < a.from.width * a.from.stride; index++) {
        unsigned value = (unsigned)(float)row[index];
        sum += value;
        squares += value * value;
    }
    unsigned *totals = (unsigned *)a.out + 2 * (thread / a.from.height);
    atomicAdd(totals, sum);
    atomicAdd(totals + 1, squares);
}
KERNEL(total)

// Turns RGB into the first layer's values, standardising each image if there are totals. A thread for each pixel.
PART void scale_part(const Arguments &a, unsigned thread) {
    Quad &pixel = ((Quad *)a.out)[thread];
    float mean = a.pixel_zero, gain = 1.0f;
    if (a.extra) {
        const unsigned *totals = (const unsigned *)a.extra + 2 * locate(thread, a.to, 1).image;
        float count = 3.0f * a.to.height * a.to.width;
        mean = totals[0] / count;
        float variance = fmaxf(totals[1] / count - mean * mean, 0.0f);
        gain = 1.0f / (sqrtf(variance + a.least_spread * a.least_spread) * a.pixel_step);
    }
    for (int c = 0; c < 3; c++) {
        float byte = byte_of(((float)pixel.values[c] - mean) * gain + a.pixel_zero);
        pixel.values[c] = (Half)((byte - a.pixel_zero) * a.pixel_step);
    }
}
KERNEL(scale)

// Lays what each window covers in a row, so that a convolution is one product. A thread for each four values.
PART void gather_part(const Arguments &a, unsigned thread) {
    Position at = locate(thread, a.to, a.to.stride / 4);
    int quads = a.from.stride / 4, tap = at.part / quads;
    int y = at.y * a.step[0] - a.padding[0] + tap / a.size[1], x = at.x * a.step[1] - a.padding[1] + tap % a.size[1];
    Quad values = {{(Half)0.0f, (Half)0.0f, (Half)0.0f, (Half)0.0f}};
    if (tap < a.size[0] * a.size[1] && inside(a.from, y, x)) {
        values = ((const Quad *)a.in)[pixel_at(a.from, at.image, y, x) * quads + at.part % quads];
    }
    ((Quad *)a.out)[thread] = values;
}
KERNEL(gather)

// Pools, doubles, weighs, adds and concatenates. A thread for each value of the input's channels.
PART void blend_part(const Arguments &a, unsigned thread) {
    Position at = locate(thread, a.to, a.from.channels);
    int shift = a.flags & DOUBLED ? 1 : 0;
    float most = -INFINITY, sum = 0.0f;
    for (int tap = 0; tap < a.size[0] * a.size[1]; tap++) {
        int y = (at.y >> shift) * a.step[0] - a.padding[0] + tap / a.size[1];
        int x = (at.x >> shift) * a.step[1] - a.padding[1] + tap % a.size[1];
        if (inside(a.from, y, x)) {
            float value = (float)((const Half *)a.in)[pixel_at(a.from, at.image, y, x) * a.from.stride + at.part];
            most = fmaxf(most, value);
            sum += value;
        }
    }
    float value = a.flags & MAXIMUM ? most : sum / (a.size[0] * a.size[1]);
    if (a.extra) value *= ((const float *)a.extra)[at.part];
    Half &out = ((Half *)a.out)[pixel_at(a.to, at.image, at.y, at.x) * a.to.stride + a.offset + at.part];
    out = (Half)(a.flags & ADDED ? value + (float)out : value);
}
KERNEL(blend)

// Instance normalisation. A thread for each channel of each image.
PART void normalise_part(const Arguments &a, unsigned thread) {
    int pixels = a.from.height * a.from.width, stride = a.from.stride;
    int first = thread / a.from.channels * pixels * stride + thread % a.from.channels;
    const Half *in = (const Half *)a.in + first;
    float sum = 0.0f, squares = 0.0f;
    for (int pixel = 0; pixel < pixels; pixel++) {
        float value = (float)in[pixel * stride];
        sum += value;
        squares += value * value;
    }
    float mean = sum / pixels, variance = fmaxf(squares / pixels - mean * mean, 0.0f);
    float gain = 1.0f / sqrtf(variance + a.least_spread * a.least_spread);
    for (int pixel = 0; pixel < pixels; pixel++) {
        ((Half *)a.out)[first + pixel * stride] = (Half)(((float)in[pixel * stride] - mean) * gain);
    }
}
KERNEL(normalise)
