module embed-example

go 1.26.0

require (
	github.com/yalue/onnxruntime_go v1.38.0
	golang.org/x/text v0.44.0
	gotensor v0.0.0
)

require golang.org/x/sys v0.50.0 // indirect

replace gotensor => ../..
