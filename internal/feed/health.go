package feed

import (
	"slices"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/state"
)

// sinkHealth is how one sink is doing, over all attempts.
type sinkHealth struct {
	mu       sync.Mutex
	newcomer bool
	// fault is nil unless the sink has failed since it last worked.
	fault      error
	setAside   int64
	lastLetter time.Time
}

func (h *sinkHealth) noteOpened(newcomer bool, fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.newcomer, h.fault = newcomer, fault
}

func (h *sinkHealth) noteFault(fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

func (h *sinkHealth) noteSetAside(count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setAside, h.lastLetter = h.setAside+int64(count), time.Now().UTC()
}

func (h *sinkHealth) recall(was state.SinkStatus) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setAside, h.lastLetter = was.DeadLetters, was.LastDeadLetter
}

// status is told whether the feed still has newcomers.
func (h *sinkHealth) status(address string, joining bool) state.SinkStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := state.SinkStatus{Address: address, Joining: h.newcomer && joining, DeadLetters: h.setAside, LastDeadLetter: h.lastLetter}
	if h.fault != nil {
		status.Error = h.fault.Error()
	}
	return status
}

// recall takes from an earlier process's report what no restart mends.
func (f *Feed) recall(last *state.Report) {
	// The source may not let the feed ask, and retains no less for that.
	if f.served() {
		f.noteRetained(last.RetainedBytes)
	}
	for _, was := range last.Sinks {
		if i := slices.IndexFunc(f.sinks, func(s sink.Target) bool { return s.Address == was.Address }); i >= 0 {
			f.health[i].recall(was)
		}
	}
}
