package main

func Example() {
	main()
	// Output:
	// [1 4 9 16 25 36]
	// [1 16 9 16 625 36]
}
