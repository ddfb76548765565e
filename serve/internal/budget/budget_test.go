package budget

import "testing"

func TestLargeRequestsLeaveRoomForSmallOnes(t *testing.T) {
	pool := NewPool(16 * smallRequest)
	large, other := pool.Open(), pool.Open()
	if err := large.Take(14 * smallRequest); err != nil {
		t.Fatal(err)
	}
	if large.Take(1) == nil || other.Take(smallRequest+1) == nil {
		t.Error("a large request got the last eighth")
	}
	if err := other.Take(smallRequest); err != nil {
		t.Error(err)
	}
	large.Close()
	if pool.Used() != smallRequest {
		t.Errorf("%d bytes are in use", pool.Used())
	}
}
