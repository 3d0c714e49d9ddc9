package core

// Backend is one device. It is safe for concurrent use.
type Backend interface {
	// Open starts one call's work on a stream, which the CPU ignores. The queue belongs to the calling
	// goroutine, which closes it before returning to the user.
	Open(stream Stream) (Queue, error)
	// ExportAndWait marks s as exported and blocks until no work that may touch it is pending.
	ExportAndWait(s *Storage) error
	// LastStream is the stream of the last write to s that was queued or imported.
	LastStream(s *Storage) Stream
	// Synchronize waits for all queued work, and hands back the released memory that was waiting for it.
	Synchronize() error
	// ReleaseFinished gives released memory whose work has finished to its owners. It neither waits for the device
	// nor disturbs a graph capture.
	ReleaseFinished() error
	// EmptyCache returns cached memory to the system.
	EmptyCache() error
	// SetCacheLimit bounds the bytes of released memory that are kept for reuse. They are not negative.
	SetCacheLimit(bytes int) error
	// Stats counts the memory that the back end has allocated.
	Stats() MemoryStats
	// LiveBytes is that of Stats, with no call to a driver.
	LiveBytes() int
}

// Access is what a queue is about to do with a storage.
type Access int

const (
	// Read waits for earlier writes.
	Read Access = iota
	// Write waits for earlier reads and writes.
	Write
	// HandOver waits as Write does, on behalf of another library that works on the queue's stream.
	HandOver
	// Export is HandOver, and marks the storage as exported.
	Export
	// ExportUnordered marks the storage as exported and waits for nothing.
	ExportUnordered
)

// Location is an address and the device it lies on.
type Location struct {
	Device Device
	Addr   Addr
}

// Queue runs work in order on one stream of one device. The caller holds a count on every storage that it
// allocates, borrows or uses here until Close has returned.
type Queue interface {
	Operations

	// Alloc gives uninitialised memory, aligned to at least 64 bytes and ready to be written on this
	// queue with no call of Use. The size may be 0.
	Alloc(size int) (*Storage, error)
	// Borrow wraps memory that someone else owns, and counts as a write on this queue. Unless Borrow fails,
	// release (which may be nil) is called once, with no lock held, when the storage has been released
	// and the work on it has finished.
	Borrow(addr Addr, size int, release func()) (*Storage, error)
	// Use orders this queue after earlier work on s. It ignores host storage, and takes storage on
	// another GPU only as the source of a Transfer.
	Use(s *Storage, access Access) error
	// Transfer copies bytes between this queue's device and any other. It has finished with host memory
	// when it returns: so a download waits for the stream, and an upload of a few megabytes does not.
	Transfer(dst, src Location, size int) error
	// Close records the queued work against the storage that it touched. It follows failures too.
	Close() error
}

// Operations are the kernels. Those that return data or call a Result wait for the device; no other does.
// A result depends on neither strides, alignment nor the number of threads. float16 and bfloat16 are
// computed in float32 or better and rounded once. Any bool byte but 0 is true.
type Operations interface {
	Copy(p CopyPlan) error
	// Fill is Copy from one element of the destination's type, in host memory. A GPU needs no upload for it.
	Fill(p CopyPlan) error
	// Map runs an element-wise program.
	Map(p MapPlan) error
	Sigmoid(dst Addr, x Matrix) error
	Threshold(p ThresholdPlan) error
	SeqIDs(p SeqIDsPlan) error
	// Survey takes a vector of integers that is not empty.
	Survey(v Vector) (Survey, error)
	// Add adds to a vector of integers in place, wrapping. It is not empty, and its stride is not 0.
	Add(v Vector, addend uint64) error
	Reduce(p ReducePlan) error
	Group(p GroupPlan) error
	// SegmentSoftmax is Softmax down each column of each segment, which are ByOffsets. It writes no other row.
	SegmentSoftmax(dst Addr, x Matrix, segments Segments) error
	SegmentTopK(p SegmentTopKPlan) error
	ReduceAxes(p AxesPlan) error
	// CumulativeSum writes the running sums of each line, in the type and within the tolerance of ReduceSum.
	CumulativeSum(l Lines) error
	Sort(p SortPlan) error
	Range(p RangePlan) error
	// Nonzero writes each position at which the mask is true as an int64.
	Nonzero(result Result, mask Mask) error
	// RowRanges writes each maximal run of true values as a pair of int64s, [start, stop).
	RowRanges(result Result, mask Mask) error
	// CopyRows may fail with a BadRange.
	CopyRows(p CopyRowsPlan) error
	// FilterRows keeps the rows whose mask is true.
	FilterRows(result Result, x RowSource, mask Mask) error
	FirstRows(p FirstRowsPlan) error
	// TakeRows may fail with a BadIndex.
	TakeRows(p TakePlan) error
	// Concat lays the elements of the pieces end to end. Those that are not empty have one dtype, which may be
	// String.
	Concat(dst Addr, pieces []*Array) error
	// Softmax works on each row. One that holds a NaN or +inf, or only -inf, becomes all NaN.
	Softmax(dst Addr, x Matrix) error
	TopK(p TopKPlan) error
	Pool(p PoolPlan) error
	// Normalize scales each row of floats to length 1, unless it is all zeros. dst may be x itself.
	Normalize(dst Addr, x Matrix) error
	Search(p SearchPlan) error
	Windows(p WindowsPlan) error
	MaskRuns(p MaskRunsPlan) error
	Pad(p PadPlan) error
	Unpad(p UnpadPlan) error
}

// Framework is a library, such as CuPy, that supplies all the memory of a call. That memory is ready for work on the
// call's stream. The framework keeps it until the call returns, and then reuses it only in that stream's order.
type Framework interface {
	// Stream gives the framework's current stream on a GPU.
	Stream(device Device) (Stream, error)
	// NewArray gives compact, uninitialised memory, in a storage that has no Block.
	NewArray(shape []int, dtype DType, device Device) (*Storage, error)
	// Upload gives a copy of host memory on a GPU, and has finished with the host's when it returns.
	Upload(src Addr, size int, device Device) (Addr, error)
}

// GPUs is the set of CUDA devices.
type GPUs interface {
	// Backend loads the driver and starts the device at first use.
	Backend(ordinal int) (Backend, error)
	// OpenGuest starts a call that behaves as one of the framework's own kernels does. Its queue tracks nothing,
	// so it takes only storage that has no Block, and it cannot Borrow.
	OpenGuest(ordinal int, stream Stream, framework Framework) (Queue, error)
	// CheckReach fails with ErrValue unless addr is in the device's own memory, or in managed or mapped
	// pinned memory, which every device can use.
	CheckReach(device Device, addr Addr) error
	// Started lists the devices that are in use, and never loads the driver.
	Started() []Backend
}

// RegisteredGPUs is set by pkg/cuda when it is imported, so that pkg/tensor needs no cgo.
var RegisteredGPUs GPUs
