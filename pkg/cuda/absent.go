//go:build !cuda

package cuda

import "gotensor/internal/core"

var errAbsent = core.Errorf(core.ErrCUDA, "this program has no CUDA support: build it with -tags cuda")

type gpus struct{}

func (gpus) Backend(int) (core.Backend, error) { return nil, errAbsent }
func (gpus) Started() []core.Backend           { return nil }

func (gpus) OpenGuest(int, core.Stream, core.Framework) (core.Queue, error) { return nil, errAbsent }

func deviceCount() (int, error)                        { return 0, errAbsent }
func deviceName(int) (string, error)                   { return "", errAbsent }
func (gpus) DeviceOf(core.Addr) (core.Device, error)   { return core.CPU, errAbsent }
func (gpus) CheckReach(core.Device, core.Addr) error   { return errAbsent }
func deviceOfStream(core.Stream) (core.Device, error)  { return core.CPU, errAbsent }
func newStream(core.Device) (core.Stream, error)       { return 0, errAbsent }
func synchronizeStream(core.Device, core.Stream) error { return errAbsent }
func destroyStream(core.Device, core.Stream) error     { return errAbsent }
func archs() []string                                  { return nil }
