package main

import (
	"errors"
	"strconv"
	"strings"
)

// A numbersFlag is like the library's flag for a list of floats, but also takes one that is pasted from Python.
type numbersFlag []float64

func (*numbersFlag) String() string { return "" }

func (*numbersFlag) Type() string { return "float64Slice" }

func (f *numbersFlag) Set(text string) error {
	for word := range strings.SplitSeq(strings.Trim(text, "[]() "), ",") {
		number, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil {
			return errors.New("it must be numbers with commas between them, as in 0.485,0.456,0.406; " +
				"put a list with spaces in quotes")
		}
		*f = append(*f, number)
	}
	return nil
}
