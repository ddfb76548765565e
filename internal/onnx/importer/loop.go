package importer

import (
	"errors"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A loopBody builds one trip. proceed says whether there may be another, and is nil for "always".
type loopBody func(index *ir.Value, carried []value) (proceed *ir.Value, next []value, stacked []*ir.Value)

// maxUnrolled bounds the trips that are imported one by one. Each may take probes, which run all the trips before it.
const maxUnrolled = 64

// loop returns the last carried values and then the stacks. start says whether there is a first trip, and may be nil.
//
// While the trips do not fit one body, as when a carried value changes its rank, it imports them one by one.
// If there then turn out to be none, it gives no stacks.
func (im *importer) loop(trips shape.Size, start *ir.Value, carried []value, body loopBody) []value {
	var stacks [][]*ir.Value // the parts of each
	add := func(parts []*ir.Value) {
		for i, part := range parts {
			if i == len(stacks) {
				stacks = append(stacks, nil)
			}
			stacks[i] = append(stacks[i], part)
		}
	}
	for done := 0; done == 0 || im.hasTrip(trips, start); done++ {
		var rest []value
		err := ir.Try(func() { rest = im.uniformLoop(trips, start, carried, im.after(done, body)) })
		if !needsItsWay(err) {
			carried = ir.Must(rest, err)[:len(carried)]
			add(asTensors(rest[len(carried):], "stack"))
			break
		} else if done == maxUnrolled {
			unsupportedf("kn imports at most %d trips one by one, and the next still needs that: %s", done, err.Error())
		} else if done == 0 && !im.hasTrip(trips, start) {
			break
		}
		var stacked []*ir.Value
		start, carried, stacked = body(im.Dim(shape.Fixed(done)), carried)
		for i, part := range stacked {
			stacked[i] = im.Unsqueeze(part, 0)
		}
		if add(stacked); trips != ir.Endless {
			trips = trips.Sub(one).Max(zero)
		}
	}
	for _, parts := range stacks {
		if len(parts) > 1 {
			parts[0] = im.Concat(0, parts...)
		}
		carried = append(slices.Clip(carried), parts[0])
	}
	return carried
}

func (im *importer) hasTrip(trips shape.Size, start *ir.Value) bool {
	test := im.is(im.Dim(trips), elem.Greater, 0)
	if start != nil {
		test = im.Binary(elem.And, test, start)
	}
	return im.isTrue(test, "whether there is another trip")
}

// after returns the body for a loop that begins when some trips are done.
func (im *importer) after(done int, body loopBody) loopBody {
	if done == 0 {
		return body
	}
	return func(index *ir.Value, carried []value) (*ir.Value, []value, []*ir.Value) {
		return body(im.plus(index, float64(done)), carried)
	}
}

// errRetry abandons a loop that was built on an assumption that its body has proved wrong.
var errRetry = errors.New("the loop must be built again")

// uniformLoop is loop with one body for all trips.
func (im *importer) uniformLoop(trips shape.Size, start *ir.Value, initial []value, body loopBody) []value {
	always := func(condition *ir.Value) bool { return condition == nil || im.isAll(condition, 1) }
	orTrue := func(condition *ir.Value) []*ir.Value {
		if condition == nil {
			condition = im.Number(dtype.Bool, 1)
		}
		return []*ir.Value{condition}
	}
	forms, while := im.formsOf(initial), !always(start) || trips == ir.Endless
	for {
		spec, skip := ir.LoopSpec{Trips: trips, While: while, Carried: im.takeApart(initial, forms)}, 0
		if while {
			spec.Carried, skip = append(orTrue(start), spec.Carried...), 1
		}
		trip := func(index *ir.Value, parts []*ir.Value) []*ir.Value {
			carried, _ := putTogether(parts[skip:], forms)
			proceed, next, stacked := body(index, carried)
			var changed bool
			forms, changed = widen(forms, im.formsOf(next))
			if while = while || !always(proceed); changed || while != spec.While {
				ir.Failf("%w", errRetry)
			}
			results := slices.Concat(orTrue(proceed)[:skip], im.takeApart(next, forms), stacked)
			for i, part := range parts {
				if part.Rank() != results[i].Rank() {
					dataDecidesf("a carried value changes its rank, from %v to %v", part.Type, results[i].Type)
				}
			}
			return results
		}
		var results []*ir.Value
		err := ir.Try(func() {
			results = im.Loop(spec, func(index *ir.Value, parts, _ []*ir.Value) []*ir.Value {
				return im.enclosed(func() []*ir.Value { return trip(index, parts) })
			})
		})
		if !errors.Is(err, errRetry) {
			last, stacks := putTogether(ir.Must(results, err)[skip:], forms)
			return append(last, asValues(stacks)...)
		}
	}
}
