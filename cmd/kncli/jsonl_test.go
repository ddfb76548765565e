package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestJSONLines(t *testing.T) {
	long := strings.Repeat("x", 1<<17)
	for _, c := range []struct{ input, want, problem string }{
		{"", "", ""},
		{`{"text": "a", "id": 7}` + "\n{}", "1=a 2= ", ""},
		{"\ufeff{\"text\": \"é\"}\r\n \r\n{\"text\": \"b\"}\r\n\r\n", "1=é 3=b ", ""},
		{"\xff\xfe{\x00}\x00\n\x00", "1= ", ""},
		{`{"text": "` + long + `"}`, "1=" + long + " ", ""},
		{"{}\nhello", "1= ", "line 2: each line must be a JSON object"},
		{"null", "", "line 1: each line must be a JSON object"},
		{"{\n}", "", "line 1: each line must be one whole JSON object"},
		{"{} {}", "", "line 1: each line must be one whole JSON object"},
		{`{"text": 3}`, "", `line 1: "text" cannot be a JSON number`},
		{"{\"text\": \"caf\xe9\"}", "", "line 1: the text is not UTF-8"},
	} {
		got := ""
		err := eachJSONLine(strings.NewReader(c.input), func(line int, row struct {
			Text string `json:"text"`
		}) error {
			got += fmt.Sprintf("%d=%s ", line, row.Text)
			return nil
		})
		if got != c.want || (err != nil) != (c.problem != "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%.40q gave %.40q and %v, want %.40q and %q", c.input, got, err, c.want, c.problem)
		}
	}
}

func TestJSONLinesStopAtTheVisitorsError(t *testing.T) {
	visits := 0
	err := eachJSONLine(strings.NewReader("{}\n{}\n"), func(int, struct{}) error { visits++; return io.ErrClosedPipe })
	if visits != 1 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %d visits and %v", visits, err)
	}
}
