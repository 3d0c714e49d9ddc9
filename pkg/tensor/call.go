package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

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
	pendingRows    pendingRows
	mapScratch
	planDims [3 * core.MaxRank]int
}

type results [4]*Tensor

// operand is a view that stays valid until its call ends.
type operand struct {
	core.View
	device core.Device
}

// failure carries an error from a check up to run.
type failure struct{ err error }

var calls = sync.Pool{New: func() any { return new(call) }}

// run performs one operation. Besides the accepted options, every one takes a stream, an allocator and a scope.
func run(name string, options []Option, accepted optionSet, body func(c *call)) (results, error) {
	defer fpmode.Standard().Restore()
	c := calls.Get().(*call)
	c.name, c.stream = name, core.LegacyStream
	err := catch(func() {
		for _, option := range options {
			if option.kind&^(accepted|commonOptions) != 0 {
				c.failf(ErrValue, "it takes no %s option", option.kind)
			}
			c.apply(option)
		}
		body(c)
		if c.outBuffer.DType != 0 {
			c.write(operand{c.out.array.View, c.out.array.Device}, c.outBuffer)
		}
	})
	made, err := c.finish(err)
	if c.leasedBytes >= bytesPerCheck {
		c.leasedBytes = 0
		collectIfGrown()
	}
	calls.Put(c)
	return made, err
}

// one unpacks the outcome of an operation that has a single result.
func one(made results, err error) (*Tensor, error) { return made[0], err }

func catch(steps func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			err = core.Recovered(cause)
		}
	}()
	steps()
	return nil
}

// finish closes the queue before it drops any count, so that the back end sees all work on a storage.
func (c *call) finish(err error) (results, error) {
	if c.queue != nil {
		if closeErr := c.queue.Close(); err == nil {
			err = closeErr
		}
	}
	for _, storage := range c.held {
		storage.Release()
	}
	made := c.results
	if err != nil {
		for _, result := range made {
			if result != c.out {
				result.Release()
			}
		}
		if errors.Is(err, core.ErrWaitInCapture) {
			err = fmt.Errorf("%w: %s", err, cmp.Or(advice(c.withoutWaiting), "call it outside the capture"))
		}
		made, err = results{}, fmt.Errorf("%s: %w", c.name, err)
	} else if c.scope != nil && c.out == nil {
		c.scope.Add(made[:]...)
	}
	clear(c.held)
	clear(c.inputs)
	if len(c.tensors) > 0 {
		clear(c.arrays[:min(len(c.tensors), len(c.arrays))]) // their shapes would keep forgotten tensors reachable
		clear(c.tensors)
		c.tensors = c.tensors[:0]
	}
	c.held, c.inputs, c.withoutWaiting = c.held[:0], c.inputs[:0], ""
	c.settings, c.device, c.queue, c.results, c.outBuffer = settings{}, core.CPU, nil, results{}, operand{}
	return made, err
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
	queue, err := c.openQueue(device)
	c.check(err)
	c.device, c.queue = device, queue
}

func (c *call) openQueue(device core.Device) (core.Queue, error) {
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
		c.failf(ErrReleased, "%s is nil or released", name)
	}
	return t.array.Device
}

// hold keeps a tensor's memory alive for the call, and orders the call after earlier work on it.
func (c *call) hold(name string, t *Tensor, access core.Access) operand {
	c.use(name, t, access)
	return operand{t.array.View, t.array.Device}
}

func (c *call) use(name string, t *Tensor, access core.Access) {
	if !t.retain() {
		c.failf(ErrReleased, "%s is nil or released", name)
	}
	c.held = append(c.held, t.array.Storage)
	c.check(c.queue.Use(t.array.Storage, access))
}

// input takes a tensor that the call reads. The first one decides the device, and later ones may be there
// or on the host.
func (c *call) input(name string, t *Tensor) operand {
	device := c.deviceOf(name, t)
	if c.queue == nil {
		c.open(device)
	}
	if device != c.device && device != core.CPU {
		if c.inputs[0].DType != core.String {
			c.failf(ErrValue, "%s is on %s but the data is on %s; move one of them first", name, device, c.device)
		}
		// Strings cannot go to the GPU, so what picks their rows comes to them.
		return c.downloaded(name, t)
	}
	c.inputs = append(c.inputs, &t.array)
	c.use(name, t, core.Read)
	return operand{t.array.View, device}
}

func (c *call) downloaded(name string, t *Tensor) operand {
	onHost, err := t.To(CPU, OnStream(Stream(c.stream)))
	c.check(err)
	defer onHost.Release()
	return c.input(name, onHost)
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
