package importer_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

var (
	branchModes    = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}
	postTransforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}
	// Features and thresholds are drawn from the same few values, so that they often meet.
	landmarks = []float64{math.Inf(-1), -1, math.Copysign(0, -1), 0, 0.1, 0.5, 2, math.Inf(1), math.NaN()}
)

// ml adds an operator of ai.onnx.ml, in the given opset of that domain.
func ml(m *onnxtest.Model, opset int, op string, outputs int, operands ...any) []string {
	if len(m.Opsets) == 1 {
		m.Opsets = append(m.Opsets, onnxpb.Opset{Domain: "ai.onnx.ml", Version: int64(opset)})
	}
	return m.Ops("ai.onnx.ml."+op, outputs, operands...)
}

func amended(a attrs, changes attrs) attrs {
	a = maps.Clone(a)
	maps.Copy(a, changes)
	maps.DeleteFunc(a, func(_ string, value any) bool { return value == nil })
	return a
}

func doubles(values ...float64) *tensor.Tensor { return tensor.Of(values, len(values)) }

func landmarkRows(t dtype.Type, rows int) *tensor.Tensor {
	r, values := rand.New(rand.NewPCG(5, 0)), make([]float64, 3*rows)
	for i := range values {
		values[i] = landmarks[r.IntN(len(landmarks))]
	}
	return tensor.Of(values, rows, 3).Cast(t)
}

// grownTrees returns first-generation trees over three features. Each leaf has weights from low to low+0.125 for one of
// the given sets of targets.
func grownTrees(prefix string, trees int, low float64, targets ...[]int) attrs {
	r, ints, floats, modes := rand.New(rand.NewPCG(1, 0)), map[string][]int{}, map[string][]float64{}, []string{}
	add := func(name string, value int) { ints[name] = append(ints[name], value) }
	for tree := range trees {
		for id, count := 0, 1; id < count; id++ {
			mode, first := "LEAF", 0
			if id < 4 && tree != 1 && (id == 0 || r.IntN(4) > 0) {
				mode, first, count = branchModes[r.IntN(len(branchModes))], count, count+2
			} else {
				for _, target := range targets[r.IntN(len(targets))] {
					add(prefix+"_treeids", 3*tree)
					add(prefix+"_nodeids", id)
					add(prefix+"_ids", target)
					floats[prefix+"_weights"] = append(floats[prefix+"_weights"], low+r.Float64()/8)
				}
			}
			modes, floats["nodes_values"] = append(modes, mode), append(floats["nodes_values"], landmarks[r.IntN(len(landmarks))])
			add("nodes_treeids", 3*tree)
			add("nodes_nodeids", id)
			add("nodes_featureids", r.IntN(3))
			add("nodes_missing_value_tracks_true", r.IntN(2))
			add("nodes_truenodeids", first)
			add("nodes_falsenodeids", first+1)
		}
	}
	a := attrs{"nodes_modes": modes}
	for name, list := range ints {
		a[name] = list
	}
	for name, list := range floats {
		a[name] = list
	}
	return a
}

// Each stump has a target of its own, so every mode is seen with every threshold, feature and way for a NaN.
func TestEveryComparisonOfATree(t *testing.T) {
	for _, typ := range []dtype.Type{dtype.F32, dtype.F64} {
		var modes u8
		var splits, features []float64
		var missing, counted, leaves, targets []int
		for _, x := range landmarks {
			features = append(features, x, math.Nextafter(x, 9), float64(math.Nextafter32(float32(x), 9)), float64(math.Nextafter32(float32(x), -9)))
			for choice := range 2 * len(branchModes) {
				modes, splits, missing = append(modes, uint8(choice/2)), append(splits, x), append(missing, choice%2)
			}
		}
		count := len(modes)
		for i := range count {
			counted, leaves, targets = append(counted, i), append(leaves, count+i), append(targets, i)
		}
		ones := slices.Repeat([]int{1}, count)
		likeORT(t, typ.String(), 20, func(f *fixture) []string {
			return ml(f.Model, 5, "TreeEnsemble", 1, f.feed(tensor.Of(features, len(features), 1).Cast(typ)), attrs{
				"n_targets": count, "tree_roots": counted, "nodes_modes": modes.in(), "nodes_splits": doubles(splits...).Cast(typ),
				"nodes_featureids": make([]int, count), "nodes_missing_value_tracks_true": missing,
				"nodes_trueleafs": ones, "nodes_falseleafs": ones, "nodes_truenodeids": counted, "nodes_falsenodeids": leaves,
				"leaf_targetids": slices.Concat(targets, targets), "leaf_weights": counting(2 * count).in().Cast(typ),
			})
		}, kntest.WithTolerance(0, 0))
	}
}

// twoIndexedTrees share a branch, and the second leads to it twice.
func twoIndexedTrees() attrs {
	return attrs{
		"n_targets": 2, "tree_roots": []int{0, 2}, "nodes_modes": u8{0, 6, 3, 1}.in(), "nodes_splits": f32{0.1, 0, 0, 2}.in(),
		"nodes_featureids": []int{0, 1, 2, 0}, "membership_values": f32{-1, 2, 7, float32(math.NaN())}.in(),
		"nodes_trueleafs": []int{1, 1, 0, 0}, "nodes_truenodeids": []int{0, 1, 1, 1},
		"nodes_falseleafs": []int{0, 1, 0, 1}, "nodes_falsenodeids": []int{1, 2, 3, 3},
		"leaf_targetids": []int{0, 1, 0, 1}, "leaf_weights": f32{0.1, 0.2, 0.3, 0.4}.in(), "nodes_hitrates": f32{1, 1, 1, 1}.in(),
	}
}

// toleranceOf allows for ONNX Runtime's PROBIT, which cancels near 0.5 and has π to six digits.
func toleranceOf(transform string) (options []kntest.Option) {
	if transform == "PROBIT" {
		options = append(options, kntest.WithTolerance(1e-4, 1e-4))
	}
	return options
}

func TestTreeEnsemble(t *testing.T) {
	// ONNX Runtime 1.24 has the numbers of SOFTMAX and LOGISTIC the wrong way round.
	for transform, inORT := range []int{0, 2, 1, 3, 4} {
		build := func(f *fixture, number int) string {
			settings := attrs{"aggregate_function": transform % 4, "post_transform": number}
			return ml(f.Model, 5, "TreeEnsemble", 1, f.feed(landmarkRows(dtype.F32, 20)), amended(twoIndexedTrees(), settings))[0]
		}
		asked := newFixture(20, false)
		y := build(asked, inORT)
		asked.Output(y)
		want, name := askORT(t, asked)[y], postTransforms[transform]
		check(t, name, 20, func(f *fixture) { f.want(build(f, transform), want) }, toleranceOf(name)...)
	}
}

// ONNX Runtime takes only whole numbers as members, so it is no judge here.
func TestSetsInATree(t *testing.T) {
	features := slices.Concat(landmarks, []float64{2.5, -1.5, 40, math.Nextafter(2, 3), math.Nextafter(2, 0)})
	for i, set := range [][]float64{{2, -1, 40, 2, 0.1}, {0.5}, {math.Inf(1), 0, math.Inf(-1)}, {}, {2, math.Nextafter(2, 3)}} {
		var want []float64
		for _, x := range features {
			if want = append(want, 0.5); slices.Contains(set, x) || math.IsNaN(x) && i%2 == 1 {
				want[len(want)-1] = 1
			}
		}
		check(t, fmt.Sprint(set), 20, func(f *fixture) {
			y := ml(f.Model, 5, "TreeEnsemble", 1, f.feed(tensor.Of(features, len(features), 1)), attrs{
				"n_targets": 1, "tree_roots": []int{0}, "nodes_modes": u8{6}.in(), "nodes_splits": doubles(0), "nodes_featureids": []int{0},
				"nodes_trueleafs": []int{1}, "nodes_falseleafs": []int{1}, "nodes_truenodeids": []int{0}, "nodes_falsenodeids": []int{1},
				"leaf_targetids": []int{0, 0}, "leaf_weights": doubles(100, 0), "post_transform": 2,
				"membership_values": doubles(append(set, math.NaN())...), "nodes_missing_value_tracks_true": []int{i % 2},
			})
			f.want(y[0], tensor.Of(want, len(want), 1))
		})
	}
}

func TestTreeEnsembleRegressor(t *testing.T) {
	several := amended(grownTrees("target", 4, -0.1, []int{0}, []int{1, 3}, []int{3}), attrs{"n_targets": 4})
	single := amended(grownTrees("target", 5, 0, []int{0}), attrs{"n_targets": 1})
	run := func(name string, x *tensor.Tensor, a attrs, options ...kntest.Option) {
		likeORT(t, name, 20, func(f *fixture) []string { return ml(f.Model, 3, "TreeEnsembleRegressor", 1, f.feed(x), a) }, options...)
	}
	rows := landmarkRows(dtype.F32, 21)
	for _, how := range []string{"SUM", "AVERAGE", "MIN", "MAX"} {
		run(how, rows, amended(several, attrs{"aggregate_function": how, "base_values": []float64{1, 2, 3, 4}}))
	}
	for _, transform := range []string{"LOGISTIC", "PROBIT"} {
		run("one target/"+transform, rows, amended(single, attrs{"post_transform": transform}), toleranceOf(transform)...)
	}
	run("f64 with f32 thresholds", landmarkRows(dtype.F64, 21), several)
	run("f64", landmarkRows(dtype.F64, 21), amended(single, attrs{
		"nodes_values": nil, "nodes_values_as_tensor": doubles(single["nodes_values"].([]float64)...),
		"target_weights": nil, "target_weights_as_tensor": doubles(single["target_weights"].([]float64)...),
		"base_values_as_tensor": doubles(0.1),
	}))
}

// The nearest f32 to 0.1 is above it, so rounding the threshold would give the other answer.
func TestAnF64ThresholdIsNotRoundedForF32Features(t *testing.T) {
	check(t, "0.1", 20, func(f *fixture) {
		y := ml(f.Model, 3, "TreeEnsembleRegressor", 1, f.feed(f32{0.1, math.Nextafter32(0.1, 0)}.in(2, 1)),
			amended(stump(), attrs{"nodes_values": nil, "nodes_values_as_tensor": doubles(0.1, 0, 0)}))
		f.want(y[0], f32{2, 1}.in(2, 1))
	})
}

func TestTreeEnsembleClassifier(t *testing.T) {
	run := func(name string, x *tensor.Tensor, a attrs) {
		likeORT(t, name, 20, func(f *fixture) []string { return ml(f.Model, 1, "TreeEnsembleClassifier", 2, f.feed(x), a) })
	}
	rows, three := landmarkRows(dtype.F32, 19), attrs{"classlabels_int64s": []int{7, -2, 5}}
	dense, sparse := grownTrees("class", 6, 0, []int{0, 1, 2}), grownTrees("class", 3, -1, []int{0}, []int{1}, []int{2})
	run("all classes in a leaf", rows, amended(dense, three))
	run("integers", i64{0, 1, 2, -1, 0, 2}.in(2, 3), amended(dense, three))
	run("classes with no score", rows, amended(amended(sparse, three), attrs{"post_transform": "SOFTMAX_ZERO"}))
	run("base values", rows, amended(amended(sparse, three), attrs{"post_transform": "SOFTMAX", "base_values": []float64{0, 1, 0.5}}))

	for name, trees := range map[string]attrs{
		"probability": grownTrees("class", 8, 0, []int{0}), "margin": grownTrees("class", 4, -0.0625, []int{0}),
		"second class": grownTrees("class", 8, 0, []int{1}), "both classes": grownTrees("class", 4, -0.0625, []int{0, 1}),
	} {
		likeORT(t, "two classes/"+name, 20, func(f *fixture) (outputs []string) {
			x := f.feed(rows)
			for _, base := range []any{nil, []float64{0.02}, []float64{0.03, -0.01}} {
				for _, transform := range postTransforms[:3] {
					settings := attrs{"classlabels_int64s": []int{4, 9}, "base_values": base, "post_transform": transform}
					outputs = append(outputs, ml(f.Model, 1, "TreeEnsembleClassifier", 2, x, amended(trees, settings))...)
				}
			}
			return outputs
		})
	}
	run("two classes/either class", rows, amended(grownTrees("class", 3, -0.0625, []int{0}, []int{1}), attrs{"classlabels_int64s": []int{0, 1}}))
}

func TestManyRowsGoDownTrees(t *testing.T) {
	likeORT(t, "more than a block", 20, func(f *fixture) []string {
		trees := amended(grownTrees("target", 3, 0, []int{0}, []int{1}), attrs{"n_targets": 2})
		return ml(f.Model, 1, "TreeEnsembleRegressor", 1, f.feed(landmarkRows(dtype.F64, 1500)), trees)
	})
	check(t, "none", 20, func(f *fixture) {
		f.want(ml(f.Model, 1, "TreeEnsembleRegressor", 1, f.feed(f32{}.in(0, 1)), stump())[0], f32{}.in(0, 1))
	})
	check(t, "only a leaf", 20, func(f *fixture) {
		leaf := amended(stump(), attrs{"nodes_modes": []string{"LEAF", "LEAF", "LEAF"}, "target_nodeids": []int{0, 0}})
		f.want(ml(f.Model, 1, "TreeEnsembleRegressor", 1, f.feed(f32{5, 6}.in(2, 1)), leaf)[0], f32{3, 3}.in(2, 1))
	})
}

// ladder is one tree that gives the number of thresholds, of 0, 1, 2..., that its feature is above.
func ladder(rungs int) attrs {
	ids, ifFalse, falseIsLeaf := make([]int, rungs), make([]int, rungs), make([]int, rungs)
	for i := range rungs {
		ids[i], ifFalse[i] = i, i+1
	}
	falseIsLeaf[rungs-1] = 1
	return attrs{
		"n_targets": 1, "tree_roots": []int{0}, "nodes_modes": make(u8, rungs).in(), "nodes_splits": counting(rungs).in(),
		"nodes_featureids": make([]int, rungs), "nodes_trueleafs": slices.Repeat([]int{1}, rungs), "nodes_truenodeids": ids,
		"nodes_falseleafs": falseIsLeaf, "nodes_falsenodeids": ifFalse,
		"leaf_targetids": make([]int, rungs+1), "leaf_weights": counting(rungs + 1).in(),
	}
}

func TestRowsLeaveATreeAtAnyDepth(t *testing.T) {
	check(t, "ladder", 20, func(f *fixture) {
		f.want(ml(f.Model, 5, "TreeEnsemble", 1, f.feed(counting(21).in(21, 1)), ladder(20))[0], counting(21).in(21, 1))
	})
	refuseML(t, 5, "TreeEnsemble", ladder(20_000), map[string]attrs{"more than 16384 nodes deep": {}})
}

// stump gives 1 for a feature up to 0.5, and otherwise 2.
func stump() attrs {
	return attrs{
		"n_targets": 1, "nodes_treeids": []int{0, 0, 0}, "nodes_nodeids": []int{0, 1, 2}, "nodes_featureids": []int{0, 0, 0},
		"nodes_modes": []string{"BRANCH_LEQ", "LEAF", "LEAF"}, "nodes_values": []float64{0.5, 0, 0},
		"nodes_truenodeids": []int{1, 0, 0}, "nodes_falsenodeids": []int{2, 0, 0},
		"target_treeids": []int{0, 0}, "target_nodeids": []int{1, 2}, "target_ids": []int{0, 0}, "target_weights": []float64{1, 2},
	}
}

// refuseML makes sure that each change to an operator's attributes is refused with the words that it is listed under.
func refuseML(t *testing.T, opset int, op string, sound attrs, damage map[string]attrs) {
	t.Helper()
	for words, changes := range damage {
		t.Run(fmt.Sprint(op, "/", words), func(t *testing.T) {
			refuse(t, words, 20, func(f *fixture) string {
				return ml(f.Model, opset, op, 1, f.feed(noise(1, 6).in(2, 3)), amended(sound, changes))[0]
			})
		})
	}
}

func TestDamagedTreesAreRefused(t *testing.T) {
	refuseML(t, 3, "TreeEnsembleRegressor", stump(), map[string]attrs{
		"a tree has a cycle: the node at position 0": {"nodes_modes": []string{"BRANCH_LEQ", "LEAF", "BRANCH_GT"}},
		"tree 0 has no node 7":                       {"nodes_falsenodeids": []int{7, 0, 0}},
		"tree 4 has no node 2":                       {"target_treeids": []int{0, 4}},
		"two nodes with the id 1":                    {"nodes_nodeids": []int{0, 1, 1}},
		`the unknown mode "BRANCH"`:                  {"nodes_modes": []string{"BRANCH", "LEAF", "LEAF"}},
		`"nodes_values" has 1 values`:                {"nodes_values": []float64{1}},
		`"base_values" has 2 values`:                 {"base_values": []float64{1, 2}},
		"one of target_ids is 1":                     {"target_ids": []int{0, 1}},
		"one of nodes_featureids is -1":              {"nodes_featureids": []int{-1, 0, 0}},
		"the number of features":                     {"nodes_featureids": []int{3, 0, 0}},
		"n_targets is 0":                             {"n_targets": 0},
		"both nodes_values and":                      {"nodes_values_as_tensor": doubles(0, 0, 0)},
	})
	refuseML(t, 5, "TreeEnsemble", twoIndexedTrees(), map[string]attrs{
		"a tree has a cycle":           {"nodes_truenodeids": []int{0, 1, 1, 2}},
		"the position of a leaf is 4":  {"nodes_truenodeids": []int{4, 1, 1, 1}},
		"the position of a node is -1": {"nodes_truenodeids": []int{0, 1, -1, 1}},
		"one of tree_roots is 4":       {"tree_roots": []int{4}},
		"it has no trees":              {"tree_roots": []int{}},
		"one of nodes_modes is 7":      {"nodes_modes": u8{7, 6, 3, 1}.in()},
		"has no set for node 1":        {"membership_values": nil},
		"aggregate_function is 4":      {"aggregate_function": 4},
	})
}
