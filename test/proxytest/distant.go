package proxytest

import (
	"bytes"
	"net"
	"testing"
	"time"
)

// NewDistant is [New] for a server that is a round trip away. Its link is wide, and loses nothing.
func NewDistant(t testing.TB, addr string, roundTrip time.Duration) *Proxy {
	t.Helper()
	return start(t, addr, func(to, from net.Conn) { relayLate(to, from, roundTrip/2) })
}

type packet struct {
	bytes []byte
	due   time.Time
}

func relayLate(to, from net.Conn, delay time.Duration) {
	const packetBytes, mostInFlight = 64 << 10, 1024
	inFlight := make(chan packet, mostInFlight)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, packetBytes); ; {
			n, err := from.Read(buffer)
			if inFlight <- (packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.bytes); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
