package importer

// The operators of ONNX Runtime's own domain that language models use.
func init() {
	register("com.microsoft", []operator{
		{"MatMulNBits", 1, 1, single(matMulNBits)},
	})
}
