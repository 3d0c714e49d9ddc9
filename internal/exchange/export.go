package exchange

import "gotensor/internal/core"

// The rules of DLPack export. Python and C only carry a request here, and wrap the answer.

// Consumer is who an export is for. The values are those of gt_consumer in capi/bridge.h.
type Consumer int

const (
	// AnyLibrary called __dlpack__, which does not say who is asking, so the export must suit them all.
	AnyLibrary Consumer = iota
	// CuPy takes negative strides, and has no read-only flag to lose, so it never needs a copy.
	CuPy
	// CProgram takes negative strides, and may name a stream whatever the device.
	CProgram
)

// Unordered is the stream by which a consumer says that it will do its own ordering.
const Unordered = -1

// Request is the arguments of __dlpack__.
type Request struct {
	Consumer            Consumer
	MajorVersion        int   // the newest that the consumer reads; 0 has only the legacy struct
	Stream              int   // a handle, or Unordered
	HasStream           bool  // false for None
	Device              []int // the DLPack type and id of the device that is wanted; nil for the tensor's own
	MustCopy, NeverCopy bool
}

// Export says how a request is to be met.
type Export struct {
	Versioned bool
	Copy      bool        // export a compact copy in the tensor's place
	Device    core.Device // where that copy goes
	Stream    core.Stream // the consumer's, on which any copy is made
	Unordered bool        // the consumer's stream is not to wait for our work
}

// PlanExport decides whether an array goes out as it is, as a copy, or not at all.
func PlanExport(array *core.Array, request Request) (Export, error) {
	plan := Export{
		Versioned: request.MajorVersion >= 1,
		Device:    array.Device,
		Stream:    max(core.Stream(max(request.Stream, 0)), core.LegacyStream),
		Unordered: request.Stream == Unordered && request.Consumer != CProgram,
	}
	switch {
	case array.DType == core.String:
		return plan, core.Errorf(core.ErrBuffer, "DLPack has no type for strings")
	case request.Stream < 0 && !plan.Unordered:
		return plan, core.Errorf(core.ErrValue, "stream is %d, and a handle cannot be negative", request.Stream)
	case array.Device == core.CPU && request.HasStream && !plan.Unordered && request.Consumer != CProgram:
		return plan, core.Errorf(core.ErrBuffer, "stream must be None or -1 for a CPU tensor")
	case request.Device == nil || names(request.Device, array.Device):
	case names(request.Device, core.CPU):
		plan.Device = core.CPU
	default:
		return plan, core.Errorf(core.ErrBuffer, "a tensor on %s cannot be exported to DLPack device %s",
			array.Device, core.FormatShape(request.Device))
	}

	obstacle := obstacleToSharing(array, request.Consumer, plan)
	if obstacle != "" && request.NeverCopy {
		return plan, core.Errorf(core.ErrBuffer,
			"the tensor %s, so this export needs a copy, and a copy was ruled out", obstacle)
	}
	plan.Copy = obstacle != "" || request.MustCopy
	return plan, nil
}

func names(dlDevice []int, device core.Device) bool {
	kind, id := deviceCPU, 0
	if device != core.CPU {
		kind, id = deviceCUDA, device.Ordinal()
	}
	return len(dlDevice) == 2 && dlDevice[0] == kind && dlDevice[1] == id
}

func obstacleToSharing(array *core.Array, consumer Consumer, plan Export) string {
	switch {
	case plan.Device != array.Device:
		return "is on a GPU"
	case array.ReadOnly && !plan.Versioned && consumer != CuPy:
		return "is read-only, which legacy DLPack cannot say"
	case consumer == AnyLibrary && stepsBackwards(&array.Layout):
		return "has a negative stride, which aborts torch"
	}
	return ""
}

func stepsBackwards(layout *core.Layout) bool {
	for axis, stride := range layout.Strides {
		if stride < 0 && layout.Shape[axis] > 1 {
			return layout.Size() > 0
		}
	}
	return false
}

// ExportsAsItIs reports that [PlanExport] has nothing to do for a versioned request with no other arguments, which
// is NumPy's. The answer is kept in the tensor's descriptor, so that such an export never enters Go.
func ExportsAsItIs(view *core.View, device core.Device) bool {
	return device == core.CPU && view.DType != core.String && !stepsBackwards(&view.Layout)
}
