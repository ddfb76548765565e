package ptx

var c0 = Terms{2000, 1000, 500, 100, 100, 2000, 100}

// Tilings is the table from which products choose. `gpucheck tune` measures the costs, and prints it anew.
var Tilings = []Tiling{
	{Plain, 64, 64, 16, 4, 2, Schedule{2, 1}, 2, true, false, c0},
	{Plain, 128, 64, 16, 4, 2, Schedule{3, 2}, 2, false, false, c0},
	{Plain, 128, 64, 16, 4, 1, Schedule{3, 2}, 3, false, false, c0},
	{Plain, 128, 64, 8, 4, 1, Schedule{4, 3}, 3, false, true, c0},
	{Plain, 64, 64, 16, 2, 2, Schedule{3, 2}, 4, false, false, c0},
	{Plain, 64, 64, 32, 4, 2, Schedule{3, 2}, 3, false, false, c0},
	{Plain, 32, 64, 32, 2, 2, Schedule{3, 2}, 4, false, false, c0},
	{Plain, 32, 32, 32, 4, 1, Schedule{4, 3}, 4, false, false, c0},
	{Plain, 128, 128, 16, 4, 2, Schedule{3, 2}, 2, false, false, c0},
	{Plain, 128, 128, 8, 4, 2, Schedule{4, 3}, 2, false, true, c0},
	{Plain, 128, 128, 16, 4, 1, Schedule{3, 2}, 2, false, false, c0},
	{Plain, 128, 128, 8, 4, 1, Schedule{4, 3}, 2, false, false, c0},
	{Plain, 128, 128, 8, 2, 2, Schedule{4, 3}, 2, false, true, c0},
	{Plain, 128, 256, 16, 4, 2, Schedule{3, 2}, 1, false, false, c0},
	{Plain, 256, 128, 8, 4, 2, Schedule{4, 3}, 1, false, true, c0},
	{Plain, 128, 128, 32, 4, 2, Schedule{2, 1}, 2, false, false, c0},

	{TF32, 64, 64, 16, 2, 4, Schedule{2, 1}, 2, true, false, c0},
	{TF32, 64, 64, 32, 2, 2, Schedule{3, 2}, 3, false, false, c0},
	{TF32, 128, 128, 32, 2, 2, Schedule{3, 2}, 2, false, false, c0},

	{Halves, 64, 64, 32, 2, 4, Schedule{2, 1}, 2, true, false, c0},
	{Halves, 32, 32, 64, 2, 2, Schedule{4, 3}, 4, false, false, c0},
	{Halves, 32, 64, 64, 2, 2, Schedule{4, 3}, 4, false, false, c0},
	{Halves, 64, 64, 64, 2, 2, Schedule{3, 2}, 4, false, false, c0},
	{Halves, 128, 64, 64, 2, 2, Schedule{2, 1}, 3, false, false, c0},
	{Halves, 128, 128, 32, 2, 2, Schedule{4, 3}, 2, false, false, c0},
	{Halves, 128, 128, 64, 2, 2, Schedule{3, 2}, 2, false, false, c0},

	{Warpgroups, 64, 64, 64, 4, 1, Schedule{3, 2}, 4, false, false, c0},
	{Warpgroups, 64, 64, 64, 4, 1, Schedule{6, 5}, 2, false, false, c0},
	{Warpgroups, 128, 64, 64, 8, 1, Schedule{3, 2}, 3, false, false, c0},
	{Warpgroups, 64, 128, 64, 4, 1, Schedule{3, 2}, 3, false, false, c0},
	{Warpgroups, 128, 128, 64, 8, 1, Schedule{3, 2}, 2, false, false, c0},
	{Warpgroups, 128, 128, 64, 8, 1, Schedule{6, 4}, 1, false, false, c0},
	{Warpgroups, 128, 256, 64, 8, 1, Schedule{4, 2}, 1, false, false, c0},
	{Warpgroups, 256, 128, 64, 16, 1, Schedule{4, 2}, 1, false, false, c0},
	{Warpgroups, 128, 256, 64, 8, 2, Schedule{4, 2}, 1, false, false, c0},
}
