package importer_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

// spread returns noise for an attribute.
func spread(seed uint64, n int, centre, radius float64) (values []float64) {
	for _, x := range noise(seed, n) {
		values = append(values, centre+radius*float64(x))
	}
	return values
}

// mlLikeORT compares an operator on one input with ONNX Runtime, for several sets of attributes in one model.
func mlLikeORT(t *testing.T, name, op string, outputs int, x *tensor.Tensor, settings []attrs, options ...kntest.Option) {
	t.Helper()
	likeORT(t, op+"/"+name, 20, func(f *fixture) (results []string) {
		input := f.feed(x)
		for _, a := range settings {
			results = append(results, ml(f.Model, 4, op, outputs, input, a)...)
		}
		return results
	}, options...)
}

// withTransforms returns the attributes with each transform but PROBIT, which needs scores from 0 to 1.
func withTransforms(a attrs) (settings []attrs) {
	for _, transform := range postTransforms[:4] {
		settings = append(settings, amended(a, attrs{"post_transform": transform}))
	}
	return settings
}

func threeLines() attrs {
	return attrs{"coefficients": spread(2, 9, 0, 1), "intercepts": spread(3, 3, 0, 0.2), "classlabels_ints": []int{5, 3, 8}, "multi_class": 1}
}

func TestLinearModels(t *testing.T) {
	x, line := noise(1, 24).in(8, 3), attrs{"coefficients": spread(2, 3, 0, 1), "intercepts": []float64{0.1}}
	mlLikeORT(t, "three classes", "LinearClassifier", 2, x, withTransforms(threeLines()))
	mlLikeORT(t, "a vector of integers", "LinearClassifier", 2, i32{1, -2, 3}.in(), []attrs{threeLines()})
	mlLikeORT(t, "one score", "LinearClassifier", 2, x.Cast(dtype.F64), slices.Concat(
		withTransforms(amended(line, attrs{"classlabels_ints": []int{4, 9}})), withTransforms(amended(line, attrs{"classlabels_ints": []int{4}}))))
	mlLikeORT(t, "targets", "LinearRegressor", 1, x, slices.Concat(
		withTransforms(line), withTransforms(attrs{"coefficients": spread(2, 6, 0, 1), "targets": 2})))
	mlLikeORT(t, "probit", "LinearRegressor", 1, f32{0, 0.001, 0.2, 0.5, 0.6, 0.99, 1, 2}.in(8, 1),
		[]attrs{{"coefficients": []float64{1}, "post_transform": "PROBIT"}}, toleranceOf("PROBIT")...)
	refuseML(t, 1, "LinearClassifier", threeLines(), map[string]attrs{
		"8 values, which do not make 3 rows": {"coefficients": spread(2, 8, 0, 1)},
		"the number of features":             {"coefficients": spread(2, 6, 0, 1)},
		"3 intercepts, but 2 labels":         {"classlabels_ints": []int{0, 1}},
		"both classlabels_ints and":          {"classlabels_strings": []string{"a"}},
	})
}

// supportVectors returns a classifier over three features with probabilities.
func supportVectors(perClass ...int) attrs {
	total, classes, labels := 0, len(perClass), []int{}
	for i, count := range perClass {
		total, labels = total+count, append(labels, 10-i)
	}
	pairs := classes * (classes - 1) / 2
	return attrs{
		"classlabels_ints": labels, "vectors_per_class": perClass, "kernel_type": "RBF", "kernel_params": []float64{0.7, 0.3, 3},
		"support_vectors": spread(2, 3*total, 0, 1), "coefficients": spread(3, (classes-1)*total, 0, 2), "rho": spread(4, pairs, 0, 0.3),
		"prob_a": spread(5, pairs, -4, 1), "prob_b": spread(6, pairs, 0, 0.3),
	}
}

func TestSupportVectorMachines(t *testing.T) {
	x, noOdds := noise(1, 36).in(12, 3), attrs{"prob_a": nil, "prob_b": nil}
	two, four := supportVectors(3, 2), supportVectors(2, 3, 1, 2)
	mlLikeORT(t, "probabilities", "SVMClassifier", 2, x, []attrs{two, four})
	// These odds take more sweeps than are made before the loop.
	mlLikeORT(t, "slow to settle", "SVMClassifier", 2, x, []attrs{amended(four, attrs{"prob_a": make([]float64, 6), "prob_b": []float64{4, -4, -4, 4, -4, -3}})})
	mlLikeORT(t, "two classes", "SVMClassifier", 2, x, withTransforms(amended(two, noOdds)))
	mlLikeORT(t, "pairs", "SVMClassifier", 2, x.Cast(dtype.F64), withTransforms(amended(four, noOdds))[:2])
	plain := attrs{"classlabels_ints": []int{4, 9}, "coefficients": spread(2, 6, 0, 1), "rho": []float64{0.1}, "kernel_params": []float64{0, 0, 0}}
	mlLikeORT(t, "no vectors", "SVMClassifier", 2, x, []attrs{
		plain, amended(plain, attrs{"coefficients": spread(2, 6, 1, 1), "post_transform": "LOGISTIC"}),
		amended(plain, attrs{"coefficients": spread(2, 9, 0, 1), "classlabels_ints": []int{3, 2, 1}}),
	})

	regressor := attrs{
		"n_supports": 5, "support_vectors": spread(2, 15, 0, 1), "coefficients": spread(3, 5, 0, 1), "rho": []float64{0.2},
		"kernel_params": []float64{0.7, 0.3, 2}, "kernel_type": "RBF",
	}
	var settings []attrs
	for _, changes := range []attrs{
		{"post_transform": "LOGISTIC"}, {"one_class": 1}, {"kernel_type": "LINEAR"}, {"kernel_type": "SIGMOID"}, {"kernel_type": "POLY"},
		{"kernel_type": "POLY", "kernel_params": []float64{0.7, 0.3, 3}}, {"kernel_type": "POLY", "kernel_params": []float64{0.7, 0.3, 5}},
		{"n_supports": 0, "support_vectors": nil, "coefficients": spread(3, 3, 0, 1)},
	} {
		settings = append(settings, amended(regressor, changes))
	}
	mlLikeORT(t, "kernels", "SVMRegressor", 1, x, settings)

	unscaled := spread(2, 15, 5e4, 1e4)
	near := slices.Concat(unscaled, []float64{math.Inf(1), 0, 0})
	for i, offset := range noise(7, 15) {
		near[i] += float64(offset)
	}
	mlLikeORT(t, "unscaled features", "SVMRegressor", 1, tensor.Of(near, 6, 3).Cast(dtype.F32), []attrs{amended(regressor, attrs{"support_vectors": unscaled})})

	// The two classes have the same vectors, so all but rho cancels.
	vectors, coefficients := spread(2, 60, 0, 1), slices.Concat(spread(3, 20, 1e5, 1e4), spread(3, 20, -1e5, -1e4))
	slices.Reverse(coefficients[20:])
	reversed := slices.Collect(slices.Chunk(vectors, 3))
	slices.Reverse(reversed)
	cancelling := amended(amended(supportVectors(20, 20), noOdds), attrs{
		"support_vectors": slices.Concat(vectors, slices.Concat(reversed...)), "coefficients": coefficients,
	})
	mlLikeORT(t, "large coefficients", "SVMClassifier", 2, x, []attrs{cancelling, amended(cancelling, attrs{"kernel_type": "LINEAR"})})

	refuseML(t, 1, "SVMClassifier", four, map[string]attrs{
		`"rho" has 1 values, but must have 6`: {"rho": []float64{1}},
		`"prob_b" has 0 values`:               {"prob_b": nil},
		`"coefficients" has 24 values`:        {"vectors_per_class": []int{2, 3, 1, 3}},
		`"vectors_per_class" has 2 values`:    {"vectors_per_class": []int{4, 4}},
		"one of vectors_per_class is -1":      {"vectors_per_class": []int{-1, 3, 4, 2}},
		"which do not make 8 rows":            {"support_vectors": []float64{1, 2, 3}},
		"the number of features":              {"support_vectors": spread(1, 16, 0, 1)},
		`"kernel_params" has 1 values`:        {"kernel_params": []float64{1}},
	})
}

func TestOperatorsOnFeatures(t *testing.T) {
	values, nan := f32{1, 0, -3, 0, 0, 0, -2, -4, -1, 5, 2, 7}, float32(math.NaN())
	for _, x := range []*tensor.Tensor{values.in(4, 3), values[:3].in(), values.in(4, 3).Cast(dtype.I64), values.in(4, 3).Cast(dtype.F64)} {
		name := fmt.Sprint(x.DType(), x.Dims())
		mlLikeORT(t, name, "Scaler", 1, x, []attrs{
			{"offset": []float64{1, 2, 0.3}, "scale": []float64{0.5, -1, 3}}, {"offset": []float64{0.1}, "scale": []float64{2}},
		})
		mlLikeORT(t, name, "Normalizer", 1, x, []attrs{{"norm": "MAX"}, {"norm": "L1"}, {"norm": "L2"}})
	}
	mlLikeORT(t, "floats", "Binarizer", 1, values.in(2, 2, 3), []attrs{{}, {"threshold": 2.0}})
	mlLikeORT(t, "floats", "Imputer", 1, f32{nan, 0, 2, 2, nan, nan}.in(2, 3), []attrs{
		{"imputed_value_floats": []float64{7, 8, 9}, "replaced_value_float": math.NaN()}, {"imputed_value_floats": []float64{7}, "replaced_value_float": 2.0},
	})
	mlLikeORT(t, "integers", "Imputer", 1, i64{-1, 0, 2, 2, -1, -1}.in(2, 3), []attrs{{"imputed_value_int64s": []int{7, 8, 9}, "replaced_value_int64": -1}})
	likeORT(t, "ArrayFeatureExtractor", 20, func(f *fixture) []string {
		return slices.Concat(
			ml(f.Model, 1, "ArrayFeatureExtractor", 1, f.feed(values.in(2, 2, 3)), f.feed(i64{2, 0, 2, 1}.in(2, 2))),
			ml(f.Model, 1, "ArrayFeatureExtractor", 1, f.feed(i64{7, 8, 9}.in()), 1))
	})
	likeORT(t, "FeatureVectorizer", 20, func(f *fixture) []string {
		x := f.feed(values.in(4, 3).Cast(dtype.I32))
		return ml(f.Model, 1, "FeatureVectorizer", 1, x, x, f.feed(counting(16).in(4, 2, 2).Cast(dtype.I32)), attrs{"inputdimensions": []int{2, 5, 4}})
	})
	refuseML(t, 1, "Scaler", attrs{}, map[string]attrs{"by the attribute scale": {"scale": []float64{1, 2}}})
	refuseML(t, 1, "Imputer", attrs{}, map[string]attrs{`"imputed_value_floats" is missing`: {"imputed_value_int64s": []int{1}}})
	refuseML(t, 1, "FeatureVectorizer", attrs{}, map[string]attrs{`"inputdimensions" has 2 values`: {"inputdimensions": []int{1, 2}}})
}

func TestEncodersOfNumbers(t *testing.T) {
	ints, keys, nan := i64{3, -7, 0, 12, 5, 4, -9, 1 << 30}.in(4, 2), []int{5, -7, 12, 3, 1 << 30}, math.NaN()
	mlLikeORT(t, "integers", "OneHotEncoder", 1, ints, []attrs{{"cats_int64s": keys}, {"cats_int64s": []int{4}}})
	mlLikeORT(t, "floats", "OneHotEncoder", 1, f32{3, 5.7, -7}.in(), []attrs{{"cats_int64s": keys, "zeros": 0}})
	mlLikeORT(t, "integers", "LabelEncoder", 1, ints, []attrs{
		{"keys_int64s": keys, "values_int64s": []int{1, 2, 3, 4, 5}}, {"keys_int64s": keys, "values_int64s": keys, "default_int64": 99},
		{"keys_int64s": keys, "values_floats": spread(1, 5, 0, 1), "default_float": 0.5},
		{"keys_tensor": i64{3, 4, 3}.in(), "values_tensor": doubles(0.1, 0.2, 0.3), "default_tensor": doubles(9)},
	})
	mlLikeORT(t, "floats", "LabelEncoder", 1, landmarkRows(dtype.F32, 9), []attrs{
		{"keys_floats": []float64{0.1, nan, 0, math.Inf(-1)}, "values_int64s": []int{1, 2, 3, 4}},
		{"keys_floats": []float64{2, 0.5}, "values_floats": []float64{nan, 2}, "default_float": 7.0},
	})
	refuseML(t, 1, "OneHotEncoder", attrs{}, map[string]attrs{
		"every value must be one of its categories": {"cats_int64s": []int{4}, "zeros": 0}, "it has no categories": {},
	})
	refuseML(t, 4, "LabelEncoder", attrs{"keys_floats": []float64{1, 2}}, map[string]attrs{
		`"values_int64s" has 1 values`: {"values_int64s": []int{1}}, "exactly one of the attributes": {},
	})
}

func TestZipMapGivesAMatrix(t *testing.T) {
	for name, labels := range map[string]any{"classlabels_int64s": []int{4, 5, 6}, "classlabels_strings": []string{"a", "b", "c"}} {
		check(t, name, 20, func(f *fixture) {
			f.want(ml(f.Model, 1, "ZipMap", 1, f.feed(counting(6).in(2, 3)), attrs{name: labels})[0], counting(6).in(2, 3))
			f.want(ml(f.Model, 1, "ZipMap", 1, f.feed(counting(3).in()), attrs{name: labels})[0], counting(3).in(1, 3))
		})
	}
	refuseML(t, 1, "ZipMap", attrs{}, map[string]attrs{"the number of scores in a row": {"classlabels_int64s": []int{1, 2}}})
}

// mlSeeds are for the fuzzer.
func mlSeeds() (files [][]byte) {
	type seed struct {
		op    string
		attrs attrs
	}
	for _, s := range []seed{
		{"TreeEnsemble", twoIndexedTrees()},
		{"TreeEnsembleRegressor", amended(stump(), attrs{"aggregate_function": "MIN"})},
		{"TreeEnsembleClassifier", amended(grownTrees("class", 2, 0, []int{0}, []int{1}), attrs{"classlabels_int64s": []int{0, 1}})},
		{"LinearClassifier", threeLines()},
		{"LinearRegressor", attrs{"coefficients": spread(1, 6, 0, 1), "targets": 2, "post_transform": "PROBIT"}},
		{"SVMClassifier", supportVectors(1, 2, 1)},
		{"SVMRegressor", attrs{"n_supports": 1, "support_vectors": []float64{1, 2, 3}, "coefficients": []float64{1}, "rho": []float64{0}}},
		{"Scaler", attrs{"offset": []float64{1, 2, 3}, "scale": []float64{2}}},
		{"Imputer", attrs{"imputed_value_floats": []float64{1, 2, 3}}},
		{"Normalizer", attrs{"norm": "L2"}},
		{"Binarizer", attrs{"threshold": 0.5}},
		{"FeatureVectorizer", attrs{"inputdimensions": []int{4}}},
		{"OneHotEncoder", attrs{"cats_int64s": []int{0, 1}}},
		{"LabelEncoder", attrs{"keys_floats": []float64{1, 2}, "values_int64s": []int{3, 4}}},
		{"ZipMap", attrs{"classlabels_int64s": []int{1, 2, 3}}},
	} {
		m, opset, outputs := onnxtest.New(20), 4, 1
		if s.op == "TreeEnsemble" {
			opset = 5
		} else if s.op != "ZipMap" && (s.attrs["classlabels_ints"] != nil || s.attrs["classlabels_int64s"] != nil) {
			outputs = 2
		}
		x := ml(m, opset, "ArrayFeatureExtractor", 1, noise(1, 8).in(2, 4), []int{3, 0, 1})[0]
		files = append(files, m.Output(ml(m, opset, s.op, outputs, x, s.attrs)...).Encode())
	}
	return files
}
