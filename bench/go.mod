module github.com/kn/kn/bench

go 1.26.0

require (
	github.com/kn/kn v0.0.0
	github.com/yalue/onnxruntime_go v1.27.0
)

require (
	github.com/go-json-experiment/json v1.27.2 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/kn/kn => ../
