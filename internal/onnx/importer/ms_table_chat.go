package importer

// The operators of ONNX Runtime's own domain that language models use.
func init() {
	register("com.microsoft", []operator{
		{"GatherBlockQuantized", 1, 1, single(gatherBlockQuantized)},
		{"GroupQueryAttention", 1, 1, several(groupQueryAttention)},
		{"MatMulNBits", 1, 1, single(matMulNBits)},
		{"MoE", 1, 1, single(mixtureOfExperts)},
		{"MultiHeadAttention", 1, 1, several(multiHeadAttention)},
		{"QMoE", 1, 1, single(quantizedMixtureOfExperts)},
		{"RotaryEmbedding", 1, 1, single(rotaryByPositions)},
	})
}
