// Sparse is kn's side of compare.py. It reads a CSR matrix and a dense one from the folder that is its argument.
// For each line of its input, which names a way to multiply them, it does so once and prints the seconds that it took.
// At the end, it saves the last result of each way.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensorio"
)

// ways says whether the pattern is an input, and whether the output is reused.
var ways = map[string]struct{ fed, reuses bool }{"run": {}, "into": {reuses: true}, "fed": {fed: true, reuses: true}}

type product struct {
	model   *kn.Model
	in, out kn.Tensors
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("run this through compare.py")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(dir string) (err error) {
	operands, products := kn.Tensors{}, map[string]*product{}
	for _, name := range []string{"pointers", "columns", "values", "x"} {
		if operands[name], _, err = tensorio.ReadFile(filepath.Join(dir, name+".npy")); err != nil {
			return err
		}
	}
	for name, way := range ways {
		if products[name], err = compile(operands, way.fed); err != nil {
			return err
		}
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		p := products[lines.Text()]
		if p == nil {
			return fmt.Errorf("%q is not a way to multiply", lines.Text())
		}
		start := time.Now()
		if ways[lines.Text()].reuses {
			err = p.model.RunInto(context.Background(), p.in, p.out)
		} else {
			p.out, err = p.model.Run(context.Background(), p.in)
		}
		if err != nil {
			return err
		}
		fmt.Println(time.Since(start).Seconds())
	}
	for name, p := range products {
		if err := tensorio.WriteFile(filepath.Join(dir, name+".npy"), p.out["y"], "y"); err != nil {
			return err
		}
	}
	return lines.Err()
}

func compile(operands kn.Tensors, fed bool) (p *product, err error) {
	g := graph.New()
	p = &product{in: kn.Tensors{}, out: kn.Tensors{}}
	operand := func(name string, isInput bool) graph.Value {
		if !isInput {
			return g.Const(operands[name])
		}
		p.in[name] = operands[name]
		return g.Input(name, operands[name].DType(), shape.FromInts(operands[name].Dims()))
	}
	sizes := shape.Of(operands["pointers"].Len()-1, operands["x"].Dims()[0])
	a := sparse.NewCSR(g, sizes, operand("pointers", fed), operand("columns", fed), operand("values", true))
	g.Output("y", a.MatMul(operand("x", true)))
	p.model, err = kn.Compile(g, kn.WithThreads(1))
	return p, err
}
