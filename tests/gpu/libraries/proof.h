// Proves the tables of shim/extents against NVIDIA's libraries. Each case makes one call, with the sizes that the
// library's manual asks for. It runs under cudaguard with fence=end, several times:
//
//   - with buffers of exactly those sizes, and there must be no finding;
//   - with each buffer in turn an element short, and there must be one that names it. The memory is still there, as the
//     buffers are pieces of larger ones, so the context survives;
//   - with a buffer's last element changed. If that changes nothing, the extent may be too long, and is listed as
//   loose;
//   - with each buffer ending at an unmapped page, and there must be no fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

// Becomes a pointer to a new buffer on the device. Without `element`, the parameter's type gives the size.
struct Buffer {
    const char *name;
    size_t count, element = 0;
    size_t diagonal = 0;          // the leading dimension, if the diagonal is to dominate
    size_t batch = 0;             // if not 0, it is an array of so many pointers to such buffers
    std::vector<int64_t> indices; // its contents, if it has integers
    int64_t wrong_index = 0;      // if not 0, one more run puts this last
    bool is_scratch = false;
    size_t slack = 0; // elements that lie between it and the fence

    void *make(size_t size) const;
    template <class T> static constexpr size_t size_of()
    {
        if constexpr (std::is_void_v<T>)
            return 0;
        else if constexpr (std::is_pointer_v<T>)
            return size_of<std::remove_pointer_t<T>>();
        else
            return sizeof(T);
    }
    template <class T> operator T *() const
    {
        return static_cast<T *>(make(element ? element : size_of<T>()));
    }
};

Buffer data(const char *name, size_t count, size_t element = 0);
Buffer each(Buffer buffer, size_t batch);
Buffer dominant(Buffer buffer, size_t leading);
// For a call that may touch up to `whole` elements, as its manual allows, but is sure to touch only the buffer's count.
Buffer within(size_t whole, Buffer buffer);
Buffer indices(const char *name, std::vector<int64_t> values, int64_t wrong_index = 0, size_t element = 0);
Buffer scratch(const char *name, size_t count, size_t element = 0);
// An array of pointers to buffers that differ in size. Each needs its `element`.
void *pointers_to(const std::vector<Buffer> &buffers);
// Memory that cudaguard isn't expected to check.
void *spare_memory();

// Host memory that holds a number other than zero, whatever its type. Results may be written to `result`.
struct Host {
    void *memory;
    template <class T> operator T *() const
    {
        return static_cast<T *>(memory);
    }
};
extern const Host one, result;

inline size_t vec(size_t count, size_t increment)
{
    return 1 + (count - 1) * increment;
}

inline size_t mat(size_t rows, size_t columns, size_t leading)
{
    return rows + (columns - 1) * leading;
}

// The least alignment that buffers keep at the fence.
extern size_t alignment;

void prove(const char *name, const std::function<int()> &call);
#define PROVE(function, ...) prove(#function, [&] { return (int)function(__VA_ARGS__); })
// For the calls that set a case up. A failure becomes the case's status.
#define TRY(call)                 \
    if (int status = (int)(call)) \
    return status

// Each program defines these. The first is called once, and returns a status.
int set_up();
void cases();
