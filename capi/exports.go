package main

// #include "runtime.h"
import "C"

import (
	"gotensor/internal/exchange"
	"gotensor/pkg/tensor"
)

// toDLPack carries out exchange's plan for an export. It gives the arguments of gt_runtime.to_dlpack: the array to
// export, whether the struct is the versioned one, and whether the array is a copy.
func toDLPack(f *frame) {
	t := f.tensor("the tensor")
	request := exchange.Request{Consumer: exchange.Consumer(f.int("consumer")), MajorVersion: f.int("max_version")}
	if request.HasStream = !f.skipNone(); request.HasStream {
		request.Stream = f.int("stream")
	}
	request.Device = f.optionalInts("dl_device")
	if !f.skipNone() {
		request.MustCopy = f.bool("copy")
		request.NeverCopy = !request.MustCopy
	}
	plan, err := exchange.PlanExport(arrayOf(t), request)
	f.checkNamed(err)

	if plan.Copy {
		t = f.copyForExport(t, plan)
	} else {
		f.check(share(t, plan))
	}
	f.give(t, nil)
	f.giveBool(plan.Versioned)
	f.giveBool(plan.Copy)
}

func (f *frame) copyForExport(t *tensor.Tensor, plan exchange.Export) (copied *tensor.Tensor) {
	var err error
	if plan.Device == arrayOf(t).Device {
		copied, err = t.Copy(tensor.OnStream(tensor.Stream(plan.Stream)))
	} else {
		copied, err = t.To(tensor.Device(plan.Device))
	}
	f.check(err)
	if plan.Unordered { // such a consumer cannot know of the copy, so that has to be finished
		err = copied.Wait()
	} else {
		err = copied.Share(tensor.Stream(plan.Stream))
	}
	if err != nil {
		copied.Release()
	}
	f.check(err)
	return copied
}

func share(t *tensor.Tensor, plan exchange.Export) error {
	if plan.Unordered {
		return t.ShareUnordered()
	}
	return t.Share(tensor.Stream(plan.Stream))
}
