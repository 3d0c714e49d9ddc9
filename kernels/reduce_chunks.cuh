// The first launch of a reduction. A block walks its chunk a tile at a time. All arithmetic happens on the
// tile, in shared memory, so its order does not depend on strides or alignment.
#pragma once
#include "reduce_tiles.cuh"

template <int Size>
struct ChunkWalk : ChunkTile<Size> {
    using Base = ChunkTile<Size>;
    using Base::chunk, Base::cols, Base::kGroup, Base::left, Base::p, Base::rows, Base::runs, Base::top;

    struct Shared : Base::Shared {
        u128 groups[kTileBytes / Size / kGroup * (Size == 8 ? 16 : 8) / 16];
        u128 carried[2][kMostSlabCols * kMaxAccBytes / 16];  // into this tile, and into the next
    };

    i64 chunk_top, chunk_end;
    int parity;
    i64 open_since;  // the first row of the segment that runs into this tile

    GT_DEVICE ChunkWalk(const ReduceParams &params, Shared &memory) : Base{params, memory} {
        const auto place = p.place();
        chunk = place.row;
        chunk_top = chunk * p.chunk_rows;
        chunk_end = lesser(chunk_top + p.chunk_rows, p.x.rows);
        left = place.col * u32(p.slab_cols.value);
        cols = int(lesser(p.slab_cols.value, p.x.cols - left));
    }

    GT_DEVICE Shared &memory() const { return static_cast<Shared &>(this->shared); }

    template <class F>
    GT_DEVICE const typename F::In *at(int row, int col) const {
        return reinterpret_cast<const typename F::In *>(this->bytes() + col * Size + row * int(p.pitch));
    }

    // There is at least one row.
    template <class F, class Visit>
    GT_DEVICE void each_row(int begin, int end, int col, Visit visit) const {
        const auto *from = at<F>(begin, col);
        GT_UNROLL_BY(1)
        do {
            visit(from, begin++);
            from = bytes_on(from, int(p.pitch));
        } while (begin < end);
    }

    template <class F>
    GT_DEVICE void fold_groups(const F &fold) const {
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < int(u32(rows) / kGroup) * int(p.slab_cols.value); i += kFoldThreads) {
            const auto place = split(i, p.slab_cols);
            if (place.col >= cols || !this->is_whole(place.row)) continue;
            auto part = fold.none();
            // Each group starts at a different row, and so at a different bank.
            const int first = place.row * kGroup + u32(place.row) % kGroup;
            GT_UNROLL_BY(1)
            for (int some = 0; some < kGroup; some += kLeastGroupRows) {
                GT_UNROLL
                for (int k = 0; k < kLeastGroupRows; k++) {
                    const int row = first ^ some ^ k;
                    part = fold.add(part, *at<F>(row, place.col), row);
                }
            }
            reinterpret_cast<decltype(part) *>(memory().groups)[i] = part;
        }
    }

    template <class F, class Part = typename F::Part>
    GT_DEVICE Part fold_long_run(const F &fold, u32 begin, u32 end, int col) const {
        const u32 first = (begin + kGroup - 1) / kGroup, last = end / kGroup;
        const u32 head = first * kGroup - begin, skipped = (last - first) * kGroup;
        const u8 *const groups = reinterpret_cast<const u8 *>(memory().groups) + col * sizeof(Part);
        const u32 step = u32(p.slab_cols.value) * sizeof(Part);
        Part part = fold.none();
        GT_UNROLL_BY(8)
        for (u32 group = first; group < last; group++) {
            part = fold.join(part, *reinterpret_cast<const Part *>(groups + group * step));
        }
        GT_UNROLL_BY(1)
        for (u32 k = 0; k < end - begin - skipped; k++) {
            const int row = begin + k + (k < head ? 0 : skipped);
            part = fold.add(part, *at<F>(row, col), row);
        }
        return part;
    }

    // Joins a run at an edge of the tile with what came before. If its segment is not whole within the chunk, this
    // leaves the sums for the next tile or the next launch, and gives 0. Otherwise it gives the segment's rows.
    template <class F, class Acc>
    GT_DEVICE i64 settle_edge(const F &fold, Acc (&accs)[2], i64 segment, int col, i64 first, i64 stop, bool resumes,
                              bool continues) const {
        const auto each = [&](auto visit) {
            visit(0);
            if (col + 1 < cols) visit(1);
        };
        if (resumes) first = open_since;
        if (resumes && top > chunk_top) {
            const Acc *const carried = reinterpret_cast<const Acc *>(memory().carried[parity]) + col;
            each([&](int k) { accs[k] = fold.merge(carried[k], accs[k]); });
        }
        if (!continues && first >= chunk_top) return stop - first;
        if (continues && stop < chunk_end) {
            each([&](int k) { reinterpret_cast<Acc *>(memory().carried[parity ^ 1])[col + k] = accs[k]; });
            return 0;
        }
        const bool is_head = first < chunk_top;
        const i64 joint = chunk - is_head;
        Acc *const to = static_cast<Acc *>(is_head ? p.heads : p.tails) + (joint * p.x.cols + left + col);
        each([&](int k) { to[k] = accs[k]; });
        Piece &piece = is_head ? p.joints[joint].head : p.joints[joint].tail;
        if (left + col == 0) piece = {segment, stop - greater(first, chunk_top)};
        return 0;
    }

    // A thread takes two columns of a run, which share its bookkeeping. Neighbouring threads take neighbouring results,
    // so the writes are in order at any width. Where the second column does not exist, what is read for it is dropped.
    template <class F>
    GT_DEVICE void fold_runs(const F &fold) const {
        const int resumed = this->shared.resumes ? 0 : -1, unfinished = this->shared.continues ? runs - 1 : -1;
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < runs * int(p.slab_pairs.value); i += kFoldThreads) {
            const auto place = split(i, p.slab_pairs);
            const int run = place.row, col = 2 * place.col, begin = this->starts()[run], end = this->starts()[run + 1];
            const i64 segment = this->segments()[run];
            if (col >= cols || segment < 0) continue;
            auto one = fold.none(), other = one;
            if (end - begin >= Base::kLongRun) {
                GT_UNROLL_BY(1)
                for (int k = col + 1 < cols; k >= 0; k--) other = one, one = fold_long_run(fold, begin, end, col + k);
            } else if (int(p.slab_cols.value) == 1) {
                each_row<F>(begin, end, col, [&](auto *x, int row) { one = fold.add(one, x[0], row); });
            } else {
                each_row<F>(begin, end, col, [&](auto *x, int row) {
                    one = fold.add(one, x[0], row), other = fold.add(other, x[1], row);
                });
            }
            typename F::Acc accs[2] = {fold.extend(one, top, end - begin), fold.extend(other, top, end - begin)};
            i64 count = end - begin;
            if (run == resumed || run == unfinished) {
                count = settle_edge(fold, accs, segment, col, top + begin, top + end, run == resumed, run == unfinished);
                if (count == 0) continue;
            }
            emit<2>(p, fold, segment, left + col, accs, col + 1 < cols, count);
        }
    }

    GT_DEVICE void clear_records() const {
        if (top > chunk_top || left > 0 || !p.skips_ids) return;
        if (chunk > 0) p.joints[chunk - 1].head = {kNoSegment, 0};
        if (chunk < p.chunks - 1) p.joints[chunk].tail = {kNoSegment, 0};
        p.skips_ids[chunk] = p.has_bad_ids[chunk] = 0;
    }

    GT_DEVICE void run() {
        open_since = chunk_top - 1;
        for (top = chunk_top, parity = 0;; parity ^= 1) {
            rows = int(lesser(p.tile_rows, chunk_end - top));
            this->load([&] { clear_records(); });
            if (this->has_groups) {
                with_fold<Size>(p.options, [&](auto fold) { fold_groups(fold); });
                __syncthreads();
            }
            with_fold<Size>(p.options, [&](auto fold) { fold_runs(fold); });
            if (top + rows == chunk_end) break;
            if (runs > 1 || !this->shared.resumes) open_since = top + this->starts()[runs - 1];
            top += rows;
            __syncthreads();
        }
    }
};

#define GT_FOLD_CHUNKS(size)                                          \
    GT_KERNEL(fold_chunks_##size, ReduceParams, GT_ROOMY(kFoldThreads)) { \
        __shared__ ChunkWalk<size>::Shared shared;                    \
        ChunkWalk<size>(p, shared).run();                             \
    }
GT_EACH_SIZE(GT_FOLD_CHUNKS)
