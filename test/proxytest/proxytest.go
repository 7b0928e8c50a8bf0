// Package proxytest lets tests cut or delay the connections to a server on loopback.
package proxytest

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy stands between clients and a server, so that a test can part them while the server goes on.
type Proxy struct {
	Addr string

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// New starts one before a server's address. It ends with the test.
func New(t testing.TB, addr string) *Proxy {
	t.Helper()
	return start(t, addr, relay)
}

func start(t testing.TB, addr string, relay func(to, from net.Conn)) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String()}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil || !p.admit(client, server) {
				_ = client.Close()
				continue
			}
			serving.Go(func() { relay(client, server) })
			serving.Go(func() { relay(server, client) })
		}
	})
	t.Cleanup(func() { _ = listener.Close(); p.Cut(); serving.Wait() })
	return p
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func (p *Proxy) admit(client, server net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		_ = server.Close()
		return false
	}
	p.conns = append(p.conns, client, server)
	return true
}

// Cut ends every connection, and refuses new ones until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.cut, p.conns = true, nil
}

// Mend lets clients connect again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}
