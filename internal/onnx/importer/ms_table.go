package importer

import "github.com/kn/kn/internal/core/elem"

// The operators of ONNX Runtime's own domain that its optimizer and its quantizer write.
func init() {
	register("com.microsoft", []operator{
		{"Attention", 1, 1, several(projectedAttention)},
		{"BiasGelu", 1, 1, formula(biasGelu)},
		{"DequantizeLinear", 1, 1, single(dequantizeLinear)},
		{"DynamicQuantizeLSTM", 1, 1, recurrentWith(lstmCell, byteWeighting)},
		{"DynamicQuantizeMatMul", 1, 1, single(dynamicQuantizeMatMul)},
		{"EmbedLayerNormalization", 1, 1, several(embedNorm)},
		{"FastGelu", 1, 1, formula(fastGelu)},
		{"FusedConv", 1, 1, single(fusedConv)},
		{"FusedGemm", 1, 1, single(fusedGemm)},
		{"FusedMatMul", 1, 1, single(fusedMatMul)},
		{"Gelu", 1, 1, single(gelu)},
		{"MatMulBnb4", 1, 1, single(matMulBnb4)},
		{"MatMulIntegerToFloat", 1, 1, single(matMulIntegerToFloat)},
		{"NhwcMaxPool", 1, 1, single(channelsLastMaxPool)},
		{"QAttention", 1, 1, several(quantizedAttention)},
		{"QEmbedLayerNormalization", 1, 1, several(quantizedEmbedNorm)},
		{"QGemm", 1, 1, single(qGemm)},
		{"QLinearAdd", 1, 1, qLinearBinary(elem.Add)},
		{"QLinearAveragePool", 1, 1, eitherLayout(qLinearAveragePool)},
		{"QLinearConcat", 1, 1, single(qLinearConcat)},
		{"QLinearConv", 1, 1, eitherLayout(qLinearConv)},
		{"QLinearGlobalAveragePool", 1, 1, eitherLayout(qLinearGlobalAveragePool)},
		{"QLinearLeakyRelu", 1, 1, qLinearActivation("LeakyRelu")},
		{"QLinearMul", 1, 1, qLinearBinary(elem.Mul)},
		{"QLinearSigmoid", 1, 1, qLinearActivation("Sigmoid")},
		{"QLinearSoftmax", 1, 1, single(qLinearSoftmax)},
		{"QLinearWhere", 1, 1, single(qLinearWhere)},
		{"QuantizeLinear", 1, 1, quantizeLinear},
		{"QuickGelu", 1, 1, formula(quickGelu)},
		{"SkipLayerNormalization", 1, 1, skipNorm(true)},
		{"SkipSimplifiedLayerNormalization", 1, 1, skipNorm(false)},
		{"TransposeMatMul", 1, 1, single(fusedMatMul)},
	})
}
