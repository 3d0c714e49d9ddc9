package launch

import "gotensor/internal/core"

// Map runs an element-wise program.
func (o Operations) Map(core.MapPlan) error {
	return core.Errorf(core.ErrCUDA, "element-wise programs do not run on a GPU yet")
}
