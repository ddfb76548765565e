package importer

// Opsets returns the first and last opset of each operator in the table.
func Opsets() map[string][2]int {
	ranges := map[string][2]int{}
	for name, op := range operators {
		ranges[name.String()] = [2]int{op.since, op.until}
	}
	return ranges
}
