package tensor

import (
	"strings"

	"gotensor/internal/core"
)

var goOptionNames = strings.NewReplacer(
	"rows=", "Rows", "size=", "Rows", "first_id=", "FirstID", "check=False", "Unchecked", "fill=", "Fill",
	"per_token", "PerToken", `how="center"`, "OverlapCenter", `how="max"`, "OverlapMax",
)

// advice takes part of an error that names options as Python does, and gives a Go program their Go names.
func advice(text string) string {
	if core.Embedded {
		return text
	}
	return goOptionNames.Replace(text)
}
