package state

import (
	"strconv"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

// Record is what a feed is, and what operators have asked of it. It holds no secret.
type Record struct {
	ID string `json:"id"`
	// Spec is that of the last start.
	Spec Spec `json:"spec"`
	// Source and Sinks are addresses, which change only when the user says that they have moved.
	Source string   `json:"source"`
	Sinks  []string `json:"sinks"`
	// Added has an id for each address of a sink that came after the feed was made. One that is taken out and added again gets another.
	Added map[string]string `json:"added,omitempty"`
	// Resyncs counts the requests to scan again, by topic; "" is every topic.
	Resyncs map[string]int `json:"resyncs,omitempty"`
	// Releases counts the times that an operator has freed the source's log.
	Releases int `json:"releases,omitempty"`
	// Settings override the spec, and those of all feeds.
	Settings Overrides `json:"settings,omitempty"`
	// Service is nil unless servers run the feed.
	Service *Service `json:"service,omitempty"`
}

// Feed returns the identity under which the source and the sinks know the feed.
func (r *Record) Feed() change.Feed { return change.Feed{Name: r.Spec.Name, ID: r.ID} }

// Generation changes with each resync of a topic.
func (r *Record) Generation(topic string) string {
	if n := r.Resyncs[""] + r.Resyncs[topic]; n > 0 {
		return strconv.Itoa(n)
	}
	return ""
}

// Take keeps what operators have asked of the feed, and takes the rest from another record.
func (r *Record) Take(as *Record) {
	r.Spec, r.Source, r.Sinks, r.Added = as.Spec, as.Source, as.Sinks, as.Added
}

// Service is the part of a record that only a served feed has.
type Service struct {
	Created time.Time `json:"created"`
	// Revision grows when a server must start the feed anew.
	Revision int       `json:"revision"`
	Schedule *Schedule `json:"schedule,omitempty"`
	// File is the file of feeds from which a server keeps defining it, if there is one.
	File string `json:"file,omitempty"`
	// Released is set from a release until the next resume, which may come before a server has halted the feed for it.
	Released bool `json:"released,omitempty"`
	// Halt, if set, keeps every server from running the feed until it is resumed. Servers themselves resume one that has Failed.
	Halt *Halt `json:"halt,omitempty"`
}

// GoOn has the servers start the feed anew, whatever it had stopped for.
func (s *Service) GoOn() {
	s.Halt, s.Released = nil, false
	s.Revision++
}

// HasFailed reports whether it is a served feed that has stopped for a fault, and not for a decision or a pause.
func (r *Record) HasFailed() bool {
	return r.Service != nil && r.Service.Halt != nil && r.Service.Halt.State == Failed
}

// Halt is why a served feed does not run.
type Halt struct {
	// State is Paused, NeedsDecision or Failed.
	State  State  `json:"state"`
	Error  string `json:"error,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}
