module gotensor

go 1.26.0

require (
	github.com/google/uuid v1.1.1 // indirect
	github.com/mmcloughlin/avo v0.6.0 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/tools v0.53.0 // indirect
	gorgonia.org/cu v0.9.6 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
