package launch

import "gotensor/internal/core"

var errPending = core.Errorf(core.ErrInternal, "this operation has no CUDA kernel yet")

func (o Operations) thresholdRows(core.ThresholdPlan) error               { return errPending }
func (o Operations) SeqIDs(core.SeqIDsPlan) error                         { return errPending }
func (o Operations) Survey(core.Vector) (core.Survey, error)              { return core.Survey{}, errPending }
func (o Operations) Add(core.Vector, uint64) error                        { return errPending }
func (o Operations) Reduce(core.ReducePlan) error                         { return errPending }
func (o Operations) RowRanges(core.Result, core.Mask) error               { return errPending }
func (o Operations) CopyRows(core.CopyRowsPlan) error                     { return errPending }
func (o Operations) FilterRows(core.Result, core.Matrix, core.Mask) error { return errPending }
func (o Operations) TakeRows(core.Addr, core.Matrix, core.Vector) error   { return errPending }
func (o Operations) Softmax(core.Addr, core.Matrix) error                 { return errPending }
func (o Operations) TopK(core.TopKPlan) error                             { return errPending }
func (o Operations) MeanPool(core.MeanPoolPlan) error                     { return errPending }
func (o Operations) Windows(core.WindowsPlan) error                       { return errPending }
