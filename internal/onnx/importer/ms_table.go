package importer

// The operators of ONNX Runtime's own domain that its optimizer and its quantizer write.
func init() {
	register("com.microsoft", []operator{
		{"SkipLayerNormalization", 1, 1, skipNorm(true)},
		{"SkipSimplifiedLayerNormalization", 1, 1, skipNorm(false)},
	})
}
