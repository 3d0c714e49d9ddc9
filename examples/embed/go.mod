module embed-example

go 1.26.5

require (
	github.com/gomlx/go-huggingface v0.4.2
	github.com/yalue/onnxruntime_go v1.38.0
	golang.org/x/text v0.44.0
	gotensor v0.0.0
)

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/gofrs/flock v0.13.0 // indirect
	github.com/gomlx/compute v0.1.5 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace gotensor => ../..
