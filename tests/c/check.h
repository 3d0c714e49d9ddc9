/* The assertions of the C tests. */
#include <gotensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, gt_last_error());                    \
            exit(EXIT_FAILURE);                                                                              \
        }                                                                                                    \
    } while (0)
#define OK(call) CHECK((call) == GT_ERR_NONE)
#define FAILS(call, error, words) CHECK((call) == (error) && strstr(gt_last_error(), words))
