package checkpoint

import (
	"errors"
	"testing"
)

func TestAScanStopsWhenItsRoomForNamesIsGone(t *testing.T) {
	layer := layerOf(t, "a/1", "a/2", "b/3")
	for room, wanted := range map[int]error{10 * nodeCost: nil, 5 * nodeCost: ErrTooMany} {
		s := scanner{ctx: t.Context(), nodeRoom: room}
		if _, err := s.entry(int(layer.Fd()), "", ".", 0); !errors.Is(err, wanted) {
			t.Errorf("with room for %d bytes: got %v, want %v", room, err, wanted)
		}
	}
}
