package driver

// System opens the real driver. Importing package runtime/cuda sets it, and it is nil in a binary that does not.
// The checks of real hardware reach the bindings through it.
var System func() (Driver, error)
