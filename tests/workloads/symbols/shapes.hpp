#pragma once

namespace geometry {

struct Box {
    long width, height;
    __attribute__((always_inline)) long area() const
    {
        return width * height + (width ^ height);
    }
};

// Both units instantiate it, and the linker keeps one copy.
template <typename Shape> __attribute__((noinline)) long total(const Shape *shapes, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += shapes[i].area();
    return sum;
}

class Canvas {
public:
    long paint(long count);
};

} // namespace geometry
