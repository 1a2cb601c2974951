package egress

import "io"

// A large body is decrypted on one processor while the last pieces are searched and encrypted on another.
const (
	largeBody                   = 1 << 20
	prefetchPiece, piecesInPlay = 16 << 10, 16
)

type prefetchedBody struct {
	source       io.ReadCloser
	filled, free chan []byte
	// err is set before filled is closed.
	err           error
	piece, unread []byte
}

// prefetching reads source ahead. The result must be closed, once, by the goroutine that reads it.
func prefetching(source io.ReadCloser) io.ReadCloser {
	b := &prefetchedBody{source: source, filled: make(chan []byte, piecesInPlay), free: make(chan []byte, piecesInPlay)}
	for range piecesInPlay {
		b.free <- make([]byte, prefetchPiece)
	}
	go func() {
		defer close(b.filled)
		for piece := range b.free {
			n, err := source.Read(piece[:cap(piece)])
			if b.filled <- piece[:n]; err != nil {
				b.err = err
				return
			}
		}
	}()
	return b
}

func (b *prefetchedBody) Read(into []byte) (int, error) {
	for len(b.unread) == 0 {
		if b.piece != nil {
			b.free <- b.piece
		}
		if b.piece = <-b.filled; b.piece == nil {
			return 0, b.err
		}
		b.unread = b.piece
	}
	n := copy(into, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *prefetchedBody) Close() error {
	close(b.free)
	return b.source.Close()
}
