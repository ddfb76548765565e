package text

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// exponentials returns a model for exp((x - max(x)) * factor), and its sum. A vocabulary is large enough for Go's own
// exponential to cost a tenth of a token.
func exponentials() (*kn.Model, error) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	weights := g.Exp(g.Mul(g.Sub(x, g.Input("peak", dtype.F32, nil)), g.Input("factor", dtype.F32, nil)))
	g.Output("weights", weights)
	g.Output("total", g.ReduceSum(weights, 0))
	return kn.Compile(g, kn.WithThreads(1))
}

// A sampler chooses the tokens of one generation.
type sampler struct {
	*Settings
	exp     *kn.Model
	outputs kn.Tensors
	random  *rand.Rand
	// counts has each token so far, and how often it has been generated.
	counts     map[int]int
	candidates []candidate
	raw        []float32
}

type candidate struct {
	id     int32
	weight float32
}

func newSampler(s *Settings, exp *kn.Model, prompt []int) *sampler {
	seed := rand.Uint64()
	if s.Seed != nil {
		seed = *s.Seed
	}
	p := &sampler{Settings: s, exp: exp, outputs: kn.Tensors{}, random: rand.New(rand.NewPCG(seed, 0)), counts: map[int]int{}}
	for _, id := range prompt {
		p.counts[id] = 0
	}
	return p
}

// choose overwrites the logits.
func (s *sampler) choose(ctx context.Context, logits []float32) (t Token, err error) {
	wantsRaw := s.LogProbabilities || s.Alternatives > 0
	if wantsRaw {
		s.raw = append(s.raw[:0], logits...)
	}
	s.penalize(logits)
	if t.ID, err = likeliest(logits); err == nil && s.Temperature > 0 {
		t.ID, err = s.draw(ctx, logits, logits[t.ID])
	}
	if err != nil {
		return t, err
	}
	if s.counts[t.ID]++; wantsRaw {
		err = s.addProbabilities(ctx, &t)
	}
	return t, err
}

func (s *sampler) penalize(logits []float32) {
	factor := float32(cmp.Or(s.RepetitionPenalty, 1))
	if factor == 1 && s.PresencePenalty == 0 && s.FrequencyPenalty == 0 {
		return
	}
	for id, count := range s.counts {
		if id >= len(logits) { // a model may read tokens that it never writes
			continue
		}
		if logits[id] < 0 {
			logits[id] *= factor
		} else {
			logits[id] /= factor
		}
		logits[id] -= float32(s.PresencePenalty*float64(min(count, 1)) + s.FrequencyPenalty*float64(count))
	}
}

func likeliest(logits []float32) (best int, err error) {
	peak := float32(math.Inf(-1))
	for id, x := range logits {
		if !(x <= peak) {
			if best, peak = id, x; x != x {
				break
			}
		}
	}
	if peak-peak != 0 {
		return 0, fmt.Errorf("the model's largest logit is %v", peak)
	}
	return best, nil
}

func (s *sampler) weigh(ctx context.Context, logits []float32, peak float32, temperature float64) (weights []float32, total float64, err error) {
	factor := float32(min(1/temperature, math.MaxFloat32))
	inputs := kn.Tensors{"x": tensor.Of(logits, len(logits)), "peak": tensor.Scalar(peak), "factor": tensor.Scalar(factor)}
	if err := s.exp.RunInto(ctx, inputs, s.outputs); err != nil {
		return nil, 0, err
	}
	weights, _ = tensor.Data[float32](s.outputs["weights"])
	sum, _ := tensor.Data[float32](s.outputs["total"])
	return weights, float64(sum[0]), nil
}

func (s *sampler) draw(ctx context.Context, logits []float32, peak float32) (int, error) {
	weights, total, err := s.weigh(ctx, logits, peak, s.Temperature)
	if err != nil {
		return 0, err
	}
	kept := s.top(weights, s.TopK)
	if s.TopK > 0 {
		total = sumOf(kept)
	}
	least := float32(s.MinP)
	if s.TopP > 0 && s.TopP < 1 {
		least = max(least, nucleusEdge(kept, s.TopP*total))
	}
	if least > 0 {
		kept = slices.DeleteFunc(kept, func(c candidate) bool { return c.weight < least })
	}
	left := s.random.Float64() * sumOf(kept)
	for _, c := range kept {
		if left -= float64(c.weight); left < 0 {
			return int(c.id), nil
		}
	}
	return int(kept[len(kept)-1].id), nil
}

func sumOf(list []candidate) (total float64) {
	for _, c := range list {
		total += float64(c.weight)
	}
	return total
}

func byWeight(a, b candidate) int {
	return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.id, b.id))
}

// top returns the k heaviest, in order, of those that weigh anything. If k is 0 it returns all those, in any order.
func (s *sampler) top(weights []float32, k int) []candidate {
	kept, least := s.candidates[:0], float32(0)
	cut := func() {
		if slices.SortFunc(kept, byWeight); len(kept) > k {
			kept, least = kept[:k], kept[k-1].weight
		}
	}
	for id, weight := range weights {
		if weight > least {
			if kept = append(kept, candidate{int32(id), weight}); k > 0 && len(kept)/2 > k {
				cut()
			}
		}
	}
	if k > 0 {
		cut()
	}
	s.candidates = kept
	return kept
}

// nucleusEdge returns the least weight among the heaviest that together reach a mass. It sorts only those near that.
func nucleusEdge(list []candidate, mass float64) float32 {
	const dropped = 20 // of a float's bits; no weight is over 1
	var masses [0x3f800000>>dropped + 1]float64
	binOf := func(c candidate) int { return int(min(math.Float32bits(c.weight)>>dropped, uint32(len(masses)-1))) }
	for _, c := range list {
		masses[binOf(c)] += float64(c.weight)
	}
	bin := len(masses) - 1
	for ; bin > 0 && masses[bin] < mass; bin-- {
		mass -= masses[bin]
	}
	var near []candidate
	for _, c := range list {
		if binOf(c) == bin {
			near = append(near, c)
		}
	}
	slices.SortFunc(near, byWeight)
	edge := float32(0)
	for i := 0; i < len(near) && mass > 0; i++ {
		edge, mass = near[i].weight, mass-float64(near[i].weight)
	}
	return edge
}

func (s *sampler) addProbabilities(ctx context.Context, t *Token) error {
	best, err := likeliest(s.raw)
	if err != nil {
		return err
	}
	weights, total, err := s.weigh(ctx, s.raw, s.raw[best], 1)
	if err != nil {
		return err
	}
	logOf := func(id int) float64 { return float64(s.raw[id]) - float64(s.raw[best]) - math.Log(total) }
	if t.LogProbability = logOf(t.ID); s.Alternatives > 0 {
		for _, c := range s.top(weights, s.Alternatives) {
			t.Alternatives = append(t.Alternatives, Alternative{ID: int(c.id), LogProbability: logOf(int(c.id))})
		}
	}
	return nil
}
