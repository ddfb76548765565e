package main

func Example() {
	main()
	// Output:
	// [x: f32[batch,2]] -> [y: f32[batch]]
	// [1 0] -> [1]
	// [0 0 0 1 1 0 1 1] -> [0 1 1 0]
}
