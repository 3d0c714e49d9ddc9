/* The functions of gotensor.h that make and search embeddings. */
#include "handles.h"

gt_err gt_pool(gt_tensor *result, gt_tensor hidden, gt_tensor mask, gt_pool_mode mode, bool normalize,
               const gt_options *options) {
    return RUN("pool", GIVES(result), options, TENSOR(hidden), TENSOR(mask), INT(mode),
               named("normalize", INT(normalize)));
}

gt_err gt_normalize(gt_tensor *result, gt_tensor x, const gt_options *options) {
    return RUN("normalize", GIVES(result), options, TENSOR(x));
}

gt_err gt_search(gt_tensor *scores, gt_tensor *rows, gt_tensor queries, gt_tensor corpus, int64_t k,
                 gt_metric metric, const gt_options *options) {
    return RUN("search", GIVES(scores, rows), options, TENSOR(queries), TENSOR(corpus), INT(k), INT(metric));
}
