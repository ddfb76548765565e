package importer

// The operators of ONNX Runtime's own domain that language models use.
func init() {
	register("com.microsoft", []operator{
		{"GroupQueryAttention", 1, 1, several(groupQueryAttention)},
		{"MatMulNBits", 1, 1, single(matMulNBits)},
		{"MultiHeadAttention", 1, 1, several(multiHeadAttention)},
		{"RotaryEmbedding", 1, 1, single(rotaryByPositions)},
	})
}
