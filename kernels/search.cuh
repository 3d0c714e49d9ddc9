// The scores of a search, added up as core.SearchPlan says. A warp takes a group of rows, with two lanes on each.
//
// The best k rows lie in the k groups whose own best are highest. So the first pass keeps only each group's best score,
// and the second scores again the groups that top k has picked from those.
#pragma once
#include "block.cuh"
#include "numbers.cuh"

constexpr int kSearchWarps = 2;  // in a block; few, so that a small corpus reaches every multiprocessor
constexpr int kGroupRows = 16;
constexpr int kQueriesAtOnce = 8;
constexpr int kSearchChains = 8;
constexpr int kSearchPanel = 1024;
constexpr int kSafeSquaresExponent = 80;

struct SearchParams {
    Matrix corpus;
    i64 size;
    DType corpus_type;
    i64 packed_type;  // the same, if each four columns are one aligned word; or else 0
    i64 cosine;
    const float *queries;
    i64 query_count;
    Divisor sharers;    // warps that take different queries to the same place in their lists of groups
    i64 groups;         // for each query
    const i64 *picked;  // (queries, groups), in order; null in the first pass, which takes every group
    float *scores;      // for each query: each group's best in the first pass, and each of its rows' in the second

    GT_DEVICE float element(i64 row, i64 col) const {
        const u32 bits = u32(load_bits(corpus.data, row * corpus.row_stride + col * corpus.col_stride, size));
        if (corpus_type == kFloat32) return __uint_as_float(bits);
        if (corpus_type == kInt8) return i8(bits);
        return corpus_type == kFloat16 ? widen(float16(bits)) : widen(bfloat16(bits));
    }

    // For a row whose squares float cannot hold. A row of zeros keeps the score that it has.
    GT_DEVICE float wide_cosine(i64 query, i64 row, float score) const {
        double product = 0, squares = 0;
        GT_UNROLL_BY(1)
        for (i64 col = 0; col < corpus.cols; col++) {
            const double x = element(row, col);
            product += x * queries[query * corpus.cols + col], squares += x * x;
        }
        return squares == 0 ? score : float(product / sqrt(squares));
    }
};

using Four = Pack<float>;

// The columns of a group, and of its queries, that a warp has brought to shared memory.
template <int Queries>
struct __align__(16) Staged {
    static constexpr int kLoads = kGroupRows / 4;  // in each of which 8 lanes read a row

    // Padded so that neighbours are in different banks.
    float rows[kGroupRows][kWarp + kSearchChains], queries[Queries][kWarp + 4];

    // Reads from the lane's places, and moves them on.
    template <class T>
    GT_DEVICE void load_packed(const u8 *(&next)[kLoads], bool exists, int lane) {
        Pack<T, 4> loaded[kLoads] = {};
        if (exists) {
            GT_UNROLL
            for (int b = 0; b < kLoads; b++) loaded[b] = Pack<T, 4>::load(reinterpret_cast<const T *>(next[b]));
        }
        GT_UNROLL
        for (int b = 0; b < kLoads; b++) {
            next[b] += kWarp * sizeof(T);
            Four values;
            GT_UNROLL
            for (int k = 0; k < 4; k++) {
                if constexpr (kSame<T, i8>) values.item[k] = byte_to_float(loaded[b].word, k);
                else values.item[k] = widen(loaded[b].item[k]);
            }
            values.store(&rows[4 * b + lane / 8][lane % 8 * 4]);
        }
    }

    // Adds to the lane's four chains for the queries [from, to). The one after the last is the row itself.
    GT_DEVICE void multiply(float (&chains)[Queries + 1][4], int from, int to, int lane) const {
        constexpr int unrolled = Queries == 1 ? kWarp / kSearchChains : 1;  // more would spill registers
        GT_UNROLL_BY(unrolled)
        for (int step = 0; step < kWarp; step += kSearchChains) {
            const Four x = Four::load(&rows[lane / 2][step + lane % 2 * 4]);
            GT_UNROLL
            for (int q = from; q < to; q++) {
                const Four y = q < Queries ? Four::load(&queries[q][step + lane % 2 * 4]) : x;
                GT_UNROLL
                for (int k = 0; k < 4; k++) chains[q][k] = fmaf(x.item[k], y.item[k], chains[q][k]);
            }
        }
    }
};

// Gives the lane's row's product with each query and, last, with itself. Rows and queries past the end repeat the last.
template <int Queries>
GT_DEVICE void sum_products(const SearchParams &p, i64 first_row, i64 first_query, double (&totals)[Queries + 1]) {
    __shared__ Staged<Queries> of_warp[kSearchWarps];
    auto &staged = of_warp[threadIdx.x / kWarp];
    const int lane = threadIdx.x % kWarp, packed_type = int(p.packed_type);
    const i64 cols = p.corpus.cols;
    const auto row_at = [&](int place) { return lesser(first_row + place, p.corpus.rows - 1); };
    const u8 *next[Staged<Queries>::kLoads];
    GT_UNROLL
    for (int b = 0; b < Staged<Queries>::kLoads; b++) {
        const i64 index = row_at(4 * b + lane / 8) * p.corpus.row_stride + lane % 8 * 4;
        next[b] = static_cast<const u8 *>(p.corpus.data) + index * p.size;
    }
    constexpr int readers = kWarp / Queries;  // of a query
    const float *query = p.queries + lesser(first_query + lane / readers, p.query_count - 1) * cols + lane % readers;
    GT_UNROLL_BY(1)
    for (i64 panel = 0; panel < cols; panel += kSearchPanel) {
        float chains[Queries + 1][4] = {};
        i64 col = panel;
        GT_UNROLL_BY(1)
        for (int left = int(lesser<i64>(cols - panel, kSearchPanel)); left > 0; left -= kWarp) {
            float factors[Queries];
            GT_UNROLL
            for (int i = 0; i < Queries; i++) factors[i] = lane % readers + i * readers < left ? query[i * readers] : 0;
            const bool exists = lane % 8 * 4 < left;
            if (packed_type == kInt8) staged.template load_packed<i8>(next, exists, lane);
            else if (packed_type == kFloat16) staged.template load_packed<float16>(next, exists, lane);
            else if (packed_type == kBFloat16) staged.template load_packed<bfloat16>(next, exists, lane);
            else if (packed_type == kFloat32) staged.template load_packed<float>(next, exists, lane);
            else {
                GT_UNROLL_BY(1)
                for (int r = 0; r < kGroupRows; r++) staged.rows[r][lane] = lane < left ? p.element(row_at(r), col + lane) : 0;
            }
            col += kWarp, query += kWarp;
            GT_UNROLL
            for (int i = 0; i < Queries; i++) staged.queries[lane / readers][lane % readers + i * readers] = factors[i];
            __syncwarp();
            staged.multiply(chains, 0, Queries, lane);
            if (p.cosine) staged.multiply(chains, Queries, Queries + 1, lane);
            __syncwarp();
        }
        GT_UNROLL
        for (int q = 0; q <= Queries; q++) {
            totals[q] += team_reduce((chains[q][0] + chains[q][1]) + (chains[q][2] + chains[q][3]), 2, Plus{});
        }
    }
}

template <int Queries>
GT_DEVICE void score_groups(const SearchParams &p) {
    const int lane = threadIdx.x % kWarp;
    const i64 tasks = p.groups * p.sharers.value;
    GT_UNROLL_BY(1)
    for (i64 task = i64(blockIdx.x) * kSearchWarps + threadIdx.x / kWarp; task < tasks; task += i64(gridDim.x) * kSearchWarps) {
        const auto at = split(task, p.sharers);
        const i64 first_query = at.col * Queries, place = first_query * p.groups + at.row;
        const i64 first_row = (p.picked ? p.picked[place] : at.row) * kGroupRows, row = first_row + lane / 2;
        double totals[Queries + 1] = {};
        sum_products<Queries>(p, first_row, first_query, totals);

        const float squares = float(totals[Queries]), scale = p.cosine ? 1 / sqrtf(squares) : 1;
        const float highest = __uint_as_float((127 + kSafeSquaresExponent) << 23);
        const bool is_safe = !p.cosine || (squares >= 1 / highest && squares <= highest);
        GT_UNROLL_BY(1)
        for (int q = 0; q < Queries && first_query + q < p.query_count; q++) {
            float score = float(totals[0]);
            GT_UNROLL
            for (int later = 1; later < Queries; later++) totals[later - 1] = totals[later];  // registers have no index
            if (row >= p.corpus.rows) score = __uint_as_float(0xff800000);  // -inf, and last, so it loses every tie
            else score = is_safe ? score * scale : p.wide_cosine(first_query + q, row, score);
            if (p.picked) {
                if (lane % 2 == 0) p.scores[place * kGroupRows + lane / 2] = score;
                continue;
            }
            score = team_reduce(score, kWarp, [](float a, float b) { return a > b || a != a ? a : b; });
            if (lane == 0) p.scores[place + q * p.groups] = score;
        }
    }
}

GT_KERNEL(score_one_query, SearchParams, GT_ROOMY(kThreads)) { score_groups<1>(p); }
GT_KERNEL(score_queries, SearchParams, GT_ROOMY(kThreads)) { score_groups<kQueriesAtOnce>(p); }

struct NameRowsParams {
    i64 *rows;
    i64 count;
    Divisor k;
    const i64 *picked;
    i64 groups;
};

// Turns places among the rows of each query's picked groups into rows of the corpus.
GT_KERNEL(name_rows, NameRowsParams, kThreads) {
    grid_each(p.count, [&](i64 i) {
        const u64 place = p.rows[i];
        p.rows[i] = p.picked[p.k.quotient(i) * p.groups + place / kGroupRows] * kGroupRows + place % kGroupRows;
    });
}
