// Package winograd holds the numbers that define the F(4x4, 3x3) convolution, for the kernels and their generator.
//
// In one dimension, 4 outputs of a 3-tap filter g over 6 inputs d are Output·((Filter·g) * (Input·d)): the
// polynomials are evaluated at 0, ±A, ±B and infinity, multiplied, and interpolated.
package winograd

// The points. Close to 1 and to each other's reciprocal, they round several times less than the usual ±1 and ±2.
const (
	A = 0.625
	B = 1.5
)

// Witnesses is the pixels in the middle of a patch. Each of its 16 windows holds at least one of them.
const Witnesses = 4

// The interpolation's factor for each finite point. They are all in Output, which is applied least often.
const (
	ScaleZero = 1 / (A * A * B * B)
	ScaleA    = 1 / (2 * A * A * (A*A - B*B))
	ScaleB    = 1 / (2 * B * B * (B*B - A*A))
)

// The three transforms.
var (
	Filter = [6][3]float32{{1, 0, 0}, {1, A, A * A}, {1, -A, A * A}, {1, B, B * B}, {1, -B, B * B}, {0, 0, 1}}
	Input  = [6][6]float32{
		{A * A * B * B, 0, -A*A - B*B, 0, 1, 0},
		{0, -A * B * B, -B * B, A, 1, 0},
		{0, A * B * B, -B * B, -A, 1, 0},
		{0, -B * A * A, -A * A, B, 1, 0},
		{0, B * A * A, -A * A, -B, 1, 0},
		{0, A * A * B * B, 0, -A*A - B*B, 0, 1},
	}
	Output = [4][6]float32{
		{ScaleZero, ScaleA, ScaleA, ScaleB, ScaleB, 0},
		{0, ScaleA * A, -ScaleA * A, ScaleB * B, -ScaleB * B, 0},
		{0, ScaleA * A * A, ScaleA * A * A, ScaleB * B * B, ScaleB * B * B, 0},
		{0, ScaleA * A * A * A, -ScaleA * A * A * A, ScaleB * B * B * B, -ScaleB * B * B * B, 1},
	}
)
