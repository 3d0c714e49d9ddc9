package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu/fpmode"
)

// call is one operation in progress. It owns the queue, the temporaries and the results, so that an operation
// reads as a straight line of checks and steps: a failed one unwinds to run, which releases everything.
type call struct {
	settings
	name    string
	device  core.Device
	queue   core.Queue
	inputs  []*core.Array
	held    []*core.Storage
	results results
	// outBuffer holds the result when a kernel cannot write to out itself. It is copied there at the end.
	outBuffer operand
	// withoutWaiting tells a user whose graph capture the operation would break what to do instead.
	withoutWaiting string
	leasedBytes    int // of results since the last check, by this call and those that it is reused from
	dims           [4]int
	resultDims     [core.MaxRank]int // for a framework, so that no operation's shape has to be on the heap
	heldDims       [16]int           // room for the layouts of the first few temporaries
	usedDims       int
	pendingRows    pendingRows
	mapScratch
	planDims [3 * core.MaxRank]int
}

type results [4]*Tensor

// operand is a view that stays valid until its call ends.
type operand struct {
	core.View
	device core.Device
	_      uintptr // Go would copy 72 bytes with two moves that overlap, and the next copy would stall on them
}

// operandIn views the start of an array. A struct this large is copied each time that it is returned, so input, hold
// and result, which are inlined, do no more than read one through this pointer.
func operandIn(array *core.Array) *operand { return (*operand)(unsafe.Pointer(array)) }

var _ [unsafe.Offsetof(operand{}.device)]byte = [unsafe.Offsetof(core.Array{}.Device)]byte{}

// failure carries an error from a check up to run.
type failure struct{ err error }

// released is the failure of a named argument that is nil or released. With no call to make, its check is inlined.
type released string

var calls core.Spares[call]

// run performs one operation. Besides the accepted options, every one takes a stream, an allocator and a scope.
func run(name string, options []Option, accepted optionSet, body func(c *call)) (made results, err error) {
	defer fpmode.StandardFor(core.Embedded).Restore()
	c := calls.Get()
	c.name, c.stream = name, core.LegacyStream
	err = c.finish(c.attempt(options, accepted|commonOptions, body))
	made = c.results
	c.reset()
	if c.leasedBytes >= bytesPerCheck {
		c.leasedBytes = 0
		collectIfGrown()
	}
	calls.Put(c)
	return made, err
}

func (c *call) attempt(options []Option, accepted optionSet, body func(c *call)) (err error) {
	defer recoverInto(&err)
	for i := range options {
		if options[i].kind&^accepted != 0 {
			c.failf(ErrValue, "it takes no %s option", options[i].kind)
		}
		c.apply(&options[i])
	}
	body(c)
	if c.outBuffer.DType != 0 {
		c.write(*operandIn(&c.out.array), c.outBuffer)
	}
	return nil
}

// one unpacks the outcome of an operation that has a single result.
func one(made results, err error) (*Tensor, error) { return made[0], err }

func catch(steps func()) (err error) {
	defer recoverInto(&err)
	steps()
	return nil
}

func recoverInto(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.err
	case released:
		*err = core.Errorf(ErrReleased, "%s is nil or released", string(cause))
	default:
		*err = core.Recovered(cause)
	}
}

// finish closes the queue before it drops any count, so that the back end sees all work on a storage.
func (c *call) finish(err error) error {
	if c.device != core.CPU {
		if closeErr := c.queue.Close(); err == nil {
			err = closeErr
		}
	}
	for i, storage := range c.held {
		c.held[i] = nil
		storage.Release()
	}
	if err != nil {
		return c.abandon(err)
	}
	if c.scope != nil && c.out == nil {
		c.scope.Add(c.results[:]...)
	}
	return nil
}

// abandon releases the results of a call that failed, and completes its error.
func (c *call) abandon(err error) error {
	for _, result := range c.results {
		if result != c.out {
			result.Release()
		}
	}
	c.results = results{}
	if errors.Is(err, core.ErrWaitInCapture) {
		err = fmt.Errorf("%w: %s", err, cmp.Or(advice(c.withoutWaiting), "call it outside the capture"))
	}
	return fmt.Errorf("%s: %w", c.name, err)
}

// reset leaves no pointer that would keep a forgotten tensor reachable.
func (c *call) reset() {
	for i := len(c.inputs) - 1; i >= 0; i-- { // for so few, quicker than clear
		c.inputs[i] = nil
	}
	for i := len(c.tensors) - 1; i >= 0; i-- {
		if c.tensors[i] = nil; i < len(c.arrays) {
			c.arrays[i].Layout = core.Layout{}
		}
	}
	c.held, c.inputs, c.tensors = c.held[:0], c.inputs[:0], c.tensors[:0]
	c.settings = settings{}
	c.results = results{}
	c.device, c.queue, c.withoutWaiting, c.outBuffer.DType, c.usedDims = core.CPU, nil, "", 0, 0
}

func (c *call) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (c *call) failf(kind error, format string, args ...any) {
	c.check(core.Errorf(kind, format, args...))
}

// open starts the call's work on a device.
func (c *call) open(device core.Device) {
	if device == core.CPU {
		c.device, c.queue = device, hostQueue
	} else {
		c.openGPU(device)
	}
}

func (c *call) openGPU(device core.Device) {
	queue, err := c.queueOnGPU(device)
	c.check(err)
	c.device, c.queue = device, queue
}

func (c *call) queueOnGPU(device core.Device) (core.Queue, error) {
	if c.framework != nil && device.IsCUDA() {
		stream, err := c.framework.Stream(device)
		if err != nil {
			return nil, err
		}
		return core.RegisteredGPUs.OpenGuest(device.Ordinal(), stream, c.framework)
	}
	backend, err := backendOf(device)
	if err != nil {
		return nil, err
	}
	return backend.Open(c.stream)
}

// queueOn gives the queue for work on the call's device or on the host.
func (c *call) queueOn(device core.Device) core.Queue {
	if device == c.device {
		return c.queue
	}
	return hostQueue
}

func (c *call) deviceOf(name string, t *Tensor) core.Device {
	if !t.alive() {
		panic(released(name))
	}
	return t.array.Device
}

// hold keeps a tensor's memory alive for the call, and orders the call after earlier work on it.
func (c *call) hold(name string, t *Tensor, access core.Access) operand {
	return *c.use(name, t, access)
}

func (c *call) use(name string, t *Tensor, access core.Access) *operand {
	if t == nil || !t.array.Lent {
		if !t.retain() {
			panic(released(name))
		}
		c.held = append(c.held, t.array.Storage)
	}
	if c.device != core.CPU {
		c.check(c.queue.Use(t.array.Storage, access))
	}
	return operandIn(&t.array)
}

// input takes a tensor that the call reads. The first one decides the device, and later ones may be there
// or on the host.
func (c *call) input(name string, t *Tensor) operand { return *c.addInput(name, t) }

func (c *call) addInput(name string, t *Tensor) *operand {
	device := c.deviceOf(name, t)
	if c.queue == nil {
		c.open(device)
	}
	if device != c.device && device != core.CPU {
		return c.downloaded(name, t)
	}
	c.inputs = append(c.inputs, &t.array)
	return c.use(name, t, core.Read)
}

// downloaded takes an input from a GPU that is not the call's. Strings cannot go to a GPU, so what picks their rows
// comes to them. For any other data it is a mistake.
func (c *call) downloaded(name string, t *Tensor) *operand {
	if c.inputs[0].DType != core.String {
		c.failf(ErrValue, "%s is on %s but the data is on %s; move one of them first", name, t.array.Device, c.device)
	}
	onHost, err := t.To(CPU, OnStream(Stream(c.stream)))
	c.check(err)
	defer onHost.Release()
	return c.addInput(name, onHost)
}

// destination takes a tensor that the call writes.
func (c *call) destination(name string, t *Tensor) operand {
	dst := c.hold(name, t, core.Write)
	if t.array.ReadOnly {
		c.failf(ErrValue, "%s is read-only; write to a copy of it", name)
	}
	if dst.MayOverlapItself() {
		c.failf(ErrValue, "%s is broadcast, so its elements share memory; write to a copy of it", name)
	}
	return dst
}
