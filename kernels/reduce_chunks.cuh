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

    GT_DEVICE ChunkWalk(const ReduceParams &params, Shared &memory) : Base{{params, kept(shared_address(memory.room))}, memory} {
        const auto place = p.place();
        chunk = place.row;
        chunk_top = chunk * p.chunk_rows;
        chunk_end = lesser(chunk_top + p.chunk_rows, p.x.rows);
        left = place.col * u32(p.slab_cols.value);
        cols = int(lesser(p.slab_cols.value, p.x.cols - left));
    }

    GT_DEVICE Shared &memory() const { return static_cast<Shared &>(this->shared); }

    // The part of a group and a column, which are counted as the elements of a tile are.
    template <class Part>
    GT_DEVICE u32 group_address(u32 index) const {
        return this->room + u32(sizeof(typename Base::Shared)) + index * u32(sizeof(Part));
    }

    template <class F>
    GT_DEVICE void fold_groups(const F &fold) const {
        using Part = typename F::Part;
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < int(u32(rows) / kGroup) * int(p.slab_cols.value); i += kFoldThreads) {
            const auto place = split(i, p.slab_cols);
            if (place.col >= cols || !this->is_whole(place.row)) continue;
            Part part = fold.none();
            // Each group starts at a different row, and so at a different bank.
            const u32 column = kept(this->column(place.col)), first = place.row * kGroup + u32(place.row) % kGroup;
            GT_UNROLL_BY(1)
            for (int some = 0; some < kGroup; some += kLeastGroupRows) {
                GT_UNROLL
                for (int k = 0; k < kLeastGroupRows; k++) {
                    const u32 row = first ^ some ^ k;
                    part = fold.add(part, *in_shared<typename F::In>(column + row * u32(p.pitch)), row);
                }
            }
            *in_shared<Part>(group_address<Part>(i)) = part;
        }
    }

    // Adds rows, of which there are some, to the parts of N columns. The first column has the given address.
    template <int N, class F, class Part>
    GT_DEVICE void add_rows(const F &fold, Part (&parts)[2], u32 column, u32 row, u32 end) const {
        u32 from = column + row * u32(p.pitch);
        const u32 stop = column + end * u32(p.pitch);
        GT_UNROLL_BY(1)
        do {
            GT_UNROLL
            for (int k = 0; k < N; k++) parts[k] = fold.add(parts[k], in_shared<typename F::In>(from)[k], row);
            row++;
        } while ((from += u32(p.pitch)) != stop);
    }

    // Adds a run up to the end of its last whole group, and gives that row.
    template <int N, class F, class Part>
    GT_DEVICE u32 add_groups(const F &fold, Part (&parts)[2], u32 column, int col, u32 begin, u32 end) const {
        const u32 first = (begin + kGroup - 1) / kGroup, stop = end / kGroup, width = u32(p.slab_cols.value);
        if (begin % kGroup != 0) add_rows<N>(fold, parts, column, begin, first * kGroup);
        u32 from = group_address<Part>(first * width + col);
        GT_UNROLL_BY(4)
        for (u32 group = first; group < stop; group++, from = kept(from + width * u32(sizeof(Part)))) {
            GT_UNROLL
            for (int k = 0; k < N; k++) parts[k] = fold.join(parts[k], in_shared<Part>(from)[k]);
        }
        return stop * kGroup;
    }

    // A short run of two columns takes one test to reach its loop.
    template <class F, class Part>
    GT_DEVICE void fold_run(const F &fold, Part (&parts)[2], u32 column, int col, u32 begin, u32 end) const {
        const bool is_single = int(p.slab_cols.value) == 1;
        if (end - begin >= (is_single ? 0 : Base::kLongRun)) {
            if (!is_single) begin = add_groups<2>(fold, parts, column, col, begin, end);
            else if (end - begin >= Base::kLongRun) begin = add_groups<1>(fold, parts, column, col, begin, end);
            if (begin == end) return;
            if (is_single) return add_rows<1>(fold, parts, column, begin, end);
        }
        add_rows<2>(fold, parts, column, begin, end);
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

    // A thread keeps to two columns, which share each run's bookkeeping. Neighbouring threads take neighbouring results,
    // so the writes are in order at any width. Where the second column does not exist, what is read for it is dropped.
    template <class F>
    GT_DEVICE void fold_runs(const F &fold) const {
        // A run goes by the address of its start, which is never 0.
        const u32 stop = this->start_address(runs);
        const u32 resumed = this->shared.crosses[0] ? this->start_address(0) : 0;
        const u32 unfinished = this->shared.crosses[1] ? stop - 2 : 0;
        const auto place = split(int(threadIdx.x), p.pair_threads);
        const int at_once = p.pair_threads.quotient(kFoldThreads);
        if (place.row >= lesser(at_once, runs)) return;
        GT_UNROLL_BY(1)
        for (int col = 2 * place.col; col < cols; col += 2 * kFoldThreads) {
            const Emitter<2, F> emit(p, fold, left + col, col + 1 < cols);
            const u32 column = kept(this->column(col));
            if constexpr (F::kMayDetect) {
                if (emit.detects() && !p.ids.data) {
                    detect_rows(emit, column, place.row, at_once);
                    continue;
                }
            }
            u32 run = this->start_address(place.row), listed = this->segment_address(place.row);
            GT_UNROLL_BY(1)
            for (; run < stop; run = kept(run + 2 * at_once), listed = kept(listed + 8 * at_once)) {
                const u32 begin = in_shared<u16>(run)[0], end = in_shared<u16>(run)[1];
                const i64 segment = *in_shared<i64>(listed);
                if (segment < 0) continue;
                typename F::Part parts[2] = {fold.none(), fold.none()};
                fold_run(fold, parts, column, col, begin, end);
                typename F::Acc accs[2] = {fold.extend(parts[0], top, end - begin), fold.extend(parts[1], top, end - begin)};
                i64 count = end - begin;
                if (run == resumed || run == unfinished) {
                    count = settle_edge(fold, accs, segment, col, top + begin, top + end, run == resumed, run == unfinished);
                    if (count == 0) continue;
                }
                emit(segment, accs, count);
            }
        }
    }

    // With no ids each row is a segment, and there is nothing to fold.
    template <class F>
    GT_DEVICE void detect_rows(const Emitter<2, F> &emit, u32 column, u32 first, u32 step) const {
        u8 *places = emit.place_of(0), *flags = p.keep;
        advance(places, top * p.dst_row_bytes), advance(flags, top);
        with_float(p.options.probs_type, [&](auto type) {
            GT_UNROLL_BY(1)
            for (u32 row = first; row < rows; row = kept(row + step)) {
                const auto *const x = in_shared<typename F::In>(column + row * u32(p.pitch));
                u8 *const place = places + row * u64(p.dst_row_bytes);
                if (emit.template detect<decltype(type)>(place, {widen(x[0]), widen(x[1])})) *in_global(flags + row) = 1;
            }
        });
    }

    GT_DEVICE void clear_records() const {
        if (top > chunk_top || left > 0 || !p.skips_ids) return;
        if (chunk > 0) p.joints[chunk - 1].head = {kNoSegment, 0};
        if (chunk < p.chunks - 1) p.joints[chunk].tail = {kNoSegment, 0};
        p.skips_ids[chunk] = p.has_bad_ids[chunk] = 0;
        GT_UNROLL_BY(1)
        for (u32 spare = u32(chunk) + 1; spare >= u32(p.chunks) && spare % kPackSize != 0; spare++) p.skips_ids[spare] = 0;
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
            if (runs > 1 || !this->shared.crosses[0]) open_since = top + this->start_of(runs - 1);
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
