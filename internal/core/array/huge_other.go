//go:build !linux

package array

func adviseHugePages([]byte) {}
