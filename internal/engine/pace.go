package engine

import (
	"context"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/clock"
)

// pacer keeps all workers together to a number of rows a second.
type pacer struct {
	mu   sync.Mutex
	rate float64
	// excess is the rows that were ahead of the rate at the given time.
	excess float64
	at     time.Time
}

func (p *pacer) setRate(rate int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rate = float64(rate)
}

// wait returns when it is the turn of this many rows. It naps, so that a new rate takes hold at once.
func (p *pacer) wait(ctx context.Context, rows int) error {
	const longestNap = 100 * time.Millisecond
	for {
		ahead := p.take(rows, time.Now())
		if ahead == 0 {
			return nil
		}
		if err := clock.Sleep(ctx, min(ahead, longestNap)); err != nil {
			return err
		}
	}
}

// take counts the rows and returns 0, or returns how long they must wait.
func (p *pacer) take(rows int, now time.Time) time.Duration {
	// A little slack makes up for naps that overran, and for pauses between rounds.
	const slack = 50 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rate == 0 {
		p.excess = 0
		return 0
	}
	p.excess, p.at = max(p.excess-now.Sub(p.at).Seconds()*p.rate, -slack.Seconds()*p.rate), now
	if p.excess > 0 {
		return time.Duration(p.excess/p.rate*float64(time.Second)) + 1
	}
	p.excess += float64(rows)
	return 0
}

// longestRespite keeps an outage from earning one of its own length. A checkpoint that is left out waits for its next beat.
const longestRespite = 5 * time.Second

// respite gives rows as much time as checkpoints and barriers have taken from them. Where a distant source or
// sink makes one of those last for the whole interval, the next would be due at once, and hardly a row would move.
type respite struct {
	until time.Time
	// skippedHead is set if a beat of the high-water timer was left out. The next span beat then does its
	// work, or frequent span checkpoints could keep the feed from ever looking at the source.
	skippedHead bool
}

// earn takes note of work that began at some time, and ends now.
func (r *respite) earn(began time.Time) {
	now := time.Now()
	r.until = now.Add(min(max(r.until.Sub(began), 0)+now.Sub(began), longestRespite))
}

func (r *respite) lasts() bool { return time.Now().Before(r.until) }
