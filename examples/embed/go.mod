module embed-example

go 1.26.0

require (
	github.com/yalue/onnxruntime_go v1.38.0
	golang.org/x/text v0.44.0
	gotensor v0.0.0
)

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace gotensor => ../..
