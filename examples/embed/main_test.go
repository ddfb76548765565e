package main

// The chances are e^4.5 / (e^4.5 + e^1 + e^0.5) and e^3 / (e^0.5 + e^2 + e^3).
func Example() {
	main()
	// Output:
	// pixel 0 is red (0.95)
	// pixel 1 is blue (0.69)
}
