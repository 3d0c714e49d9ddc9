/* Reads the structs of gotensor.h that begin with their own size, whichever version a program was built with.
 *
 * To add a field, put it last, beyond the struct's padding, and let zero mean what its absence did. Nothing
 * here changes, nor at the places that read the struct. */
#ifndef GOTENSOR_SIZED_H
#define GOTENSOR_SIZED_H

#include "handles.h"

#pragma GCC visibility push(hidden)

/* Copies a program's struct into ours, which has size bytes, with zeros for the fields that it lacks. It must
 * reach first_size, and be zero in any fields that ours lacks. */
gt_err gt_read_sized(void *ours, size_t size, const void *theirs, size_t first_size, const char *type);

/* Fills in a _v2 struct from NULL, from its fixed twin, or from what a _from_v2 function gave. */
gt_err gt_read_either(void *ours, size_t size, const void *theirs, size_t fixed_size, const char *type);

#pragma GCC visibility pop

/* Declares copy, and reads *pointer into it. The struct's first version ended with last_field. */
#define READ_SIZED(type, copy, pointer, last_field)                                                          \
    GT_REQUIRE(pointer);                                                                                     \
    type copy;                                                                                               \
    GT_TRY(gt_read_sized(&copy, sizeof copy, pointer, offsetof(type, last_field) + sizeof copy.last_field,   \
                         #type))

/* Declares copy as the _v2 of a fixed type, and reads an argument of that type into it. Such an argument may
 * not be an address, so this is the only way to look at one. */
#define READ_EITHER(type, copy, argument)                                                                    \
    type##_v2 copy;                                                                                          \
    GT_TRY(gt_read_either(&copy, sizeof copy, argument, sizeof(type), #type "_v2"))

#endif
