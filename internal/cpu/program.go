package cpu

import "gotensor/internal/core"

func (queue) Map(core.MapPlan) error {
	return core.Errorf(core.ErrInternal, "element-wise programs do not run on the CPU yet")
}
