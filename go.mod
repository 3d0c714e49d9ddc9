module gotensor

go 1.26.0

require (
	github.com/KimMachineGun/automemlimit v1.0.2
	golang.org/x/sys v0.50.0
	gorgonia.org/cu v0.9.6
	pgregory.net/rapid v1.3.0
)

require (
	github.com/google/uuid v1.1.1 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/pkg/errors v0.9.1 // indirect
)
