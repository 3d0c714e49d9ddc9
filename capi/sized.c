/* Lets programs and libraries of different versions meet. */
#include "sized.h"

enum {
    /* Far beyond any real struct, so that a size that was never set seldom leads to a read past the end. */
    LARGEST_SIZE = 1024,
    /* A _v2 struct passes for its fixed twin as its address plus one, which no aligned struct has. That
     * spares each function a second symbol. */
    V2_MARK = 1
};

int gt_version(void) { return GT_VERSION; }

gt_err gt_require_version(int version) {
    if (version <= GT_VERSION) return GT_ERR_NONE;
    return gt_fail(GT_ERR_VALUE, "the program needs gotensor %d.%d.%d or later, and has loaded %d.%d.%d",
                   version / 1000000, version / 1000 % 1000, version % 1000, GT_VERSION_MAJOR,
                   GT_VERSION_MINOR, GT_VERSION_PATCH);
}

gt_err gt_read_sized(void *ours, size_t size, const void *theirs, size_t first_size, const char *type) {
    size_t their_size = *(const size_t *)theirs;
    if (their_size < first_size || their_size > LARGEST_SIZE || their_size % sizeof(size_t) != 0) {
        return gt_fail(GT_ERR_VALUE, "%s: size is %zu, and must be sizeof(%s)", type, their_size, type);
    }
    for (size_t at = size; at < their_size; at++) {
        if (((const char *)theirs)[at] == 0) continue;
        return gt_fail(GT_ERR_VALUE, "%s: byte %zu is set, in a field that is newer than gotensor %d.%d.%d",
                       type, at, GT_VERSION_MAJOR, GT_VERSION_MINOR, GT_VERSION_PATCH);
    }
    memset(ours, 0, size);
    memcpy(ours, theirs, their_size < size ? their_size : size);
    return GT_ERR_NONE;
}

gt_err gt_read_either(void *ours, size_t size, const void *theirs, size_t fixed_size, const char *type) {
    if ((uintptr_t)theirs & V2_MARK) {
        return gt_read_sized(ours, size, (const char *)theirs - V2_MARK, sizeof(size_t) + fixed_size, type);
    }
    memset(ours, 0, size);
    if (theirs) memcpy((char *)ours + sizeof(size_t), theirs, fixed_size);
    return GT_ERR_NONE;
}

#define FROM_V2(type, last_field)                                                                            \
    _Static_assert(offsetof(type##_v2, last_field) == sizeof(size_t) + offsetof(type, last_field),           \
                   #type "_v2 must be a size, then the fields of " #type);                                   \
    const type *type##_from_v2(const type##_v2 *v2) {                                                        \
        return v2 ? (const type *)((uintptr_t)v2 + V2_MARK) : NULL;                                          \
    }

FROM_V2(gt_options, out)
FROM_V2(gt_memory, context)
FROM_V2(gt_segments, first_id)
FROM_V2(gt_window_format, suffix)
